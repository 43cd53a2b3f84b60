"""Opening DATA."""

from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.data.reviewed import with_answers
from slipcli.data.shards.folder import Shards
from slipcli.data.shards.manifest import MANIFEST
from slipcli.errors import SlipError
from slipcli.files import Address, StrPath, location
from slipcli.files.addresses import RefusedError


def open_data(data: StrPath) -> Dataset:
    """Open a data set without reading its images.

    Args:
        data: A shard folder, on a disk or at an `s3://`, `gs://` or `http(s)://` address, or a local COCO file.

    Returns:
        Its samples, by index, with the answers from `slip review` applied.
    """
    dataset = open_unreviewed(data)
    try:
        return with_answers(dataset)
    except RefusedError:
        if isinstance(dataset.path, Address) and dataset.path.is_web:  # it served the manifest, so it has no answers
            return dataset
        raise


def open_unreviewed(data: StrPath) -> Dataset:
    """As it is stored."""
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
