"""Opening DATA."""

from pathlib import Path

from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.data.shards import Shards
from slipcli.errors import SlipError
from slipcli.files import StrPath


def open_data(data: StrPath) -> Dataset:
    path = Path(data)
    if not path.exists():
        raise SlipError(f"{path} does not exist. Give a shard folder from `slip data pack`, or a COCO JSON file.")
    return Shards(path) if path.is_dir() else CocoData(path)
