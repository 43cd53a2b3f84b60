"""Opening DATA."""

from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.data.shards.folder import Shards
from slipcli.data.shards.manifest import MANIFEST
from slipcli.errors import SlipError
from slipcli.files import Address, StrPath, location


def open_data(data: StrPath) -> Dataset:
    """Open a data set without reading its images.

    Args:
        data: A shard folder, on a disk or at an `s3://`, `gs://` or `http(s)://` address, or a local COCO file.

    Returns:
        Its samples, by index.
    """
    path = location(data)
    if isinstance(path, Address):
        if path.suffix.lower() == ".json":
            mend = "Give the address of a shard folder; `slip data pack` writes one from a local COCO file."
            raise SlipError(f"{path} is a file in a store. {mend}")
        return Shards(path)
    if path.is_dir():
        return Shards(path)
    if path.exists() and path.suffix.lower() == ".json":
        return CocoData(path)
    fault = "is neither a folder nor a .json file" if path.exists() else "does not exist"
    raise SlipError(f"{path} {fault}. Give a shard folder from `slip data pack`, or a COCO JSON file.")


def has_data(data: StrPath) -> bool:
    """Whether anything is there, finished or not."""
    path = location(data)
    return (path / MANIFEST if isinstance(path, Address) and path.is_web else path).exists()
