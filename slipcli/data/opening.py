"""Opening DATA."""

from pathlib import Path

from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.data.shards.folder import Shards
from slipcli.errors import SlipError
from slipcli.files import StrPath


def open_data(data: StrPath) -> Dataset:
    path = Path(data)
    if path.is_dir():
        return Shards(path)
    if path.exists() and path.suffix.lower() == ".json":
        return CocoData(path)
    fault = "is neither a folder nor a .json file" if path.exists() else "does not exist"
    raise SlipError(f"{path} {fault}. Give a shard folder from `slip data pack`, or a COCO JSON file.")
