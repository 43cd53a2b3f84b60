"""Counting, drawing and verifying data."""

from dataclasses import dataclass
from random import Random

from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import Manifest
from slipcli.data.statistics import Statistics
from slipcli.errors import SlipError, option
from slipcli.files import Address, Location, StrPath, atomic, claim, location, refuse_overwrite, sha256
from slipcli.outputs.contact_sheet import contact_sheet
from slipcli.progress import track

_LOOKS_PER_CELL = 20  # samples read in search of one with objects


@dataclass(frozen=True)
class Sheet:
    output: Location
    images: list[str]


@dataclass(frozen=True)
class Verification:
    shards: int
    images: int


def statistics(data: StrPath) -> Statistics:
    """Count the images, objects and labels of a shard folder or COCO file, without reading pixels."""
    dataset = open_data(data)
    return Statistics.of(track(dataset.scenes(), "Counting", len(dataset)))


def draw_sheet(data: StrPath, output: StrPath, *, count: int = 9, seed: int = 0, force: bool = False) -> Sheet:
    """Draw a contact sheet of random samples, those with objects first.

    Args:
        data: A shard folder or a COCO file.
        output: A .png or .jpg file.
        count: How many samples to draw.
        seed: The same seed gives the same samples.
        force: Replace the picture if it exists.

    Returns:
        The picture's path, and the names of the images on it.
    """
    path, dataset = location(output), open_data(data)
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SlipError(f"{path} is not the name of a picture. Give {option('output')} one that ends in .png or .jpg.")
    with claim(path):
        refuse_overwrite(path, force=force)
        if not (samples := list(dataset.read(_chosen(dataset, count, seed)))):
            raise SlipError(f"{dataset.path} has no images to show. Check the path.")
        with atomic(path) as scratch:
            contact_sheet(samples).save(scratch)
    return Sheet(path, [sample.scene.name for sample in samples])


def verify(data: StrPath) -> Verification:
    """Check every shard against its hash and decode every image. The error names all that fail.

    Args:
        data: A shard folder or a COCO file.

    Returns:
        How many shards and images were checked.
    """
    folder = location(data)
    is_folder = folder.suffix.lower() != ".json" if isinstance(folder, Address) else folder.is_dir()
    shards = Manifest.read(folder).shards if is_folder else []
    faults = [
        f"{path} {'was cut or altered' if path.is_file() else 'is missing'}"
        for shard in track(shards, "Hashing", len(shards))
        if not (path := folder / shard.name).is_file() or sha256(path) != shard.sha256
    ]
    if faults:
        raise SlipError(f"{'; '.join(faults)}. Restore what is damaged, or pack the data again.")
    dataset = open_data(data)
    if bad_images := dataset.bad_images(track(range(len(dataset)), "Decoding", len(dataset))):
        raise SlipError("\n".join([f"{dataset.path} has {len(bad_images):,} bad image(s).", *bad_images.values()]))
    return Verification(len(shards), len(dataset))


def _chosen(dataset: Dataset, count: int, seed: int) -> list[int]:
    with_objects: list[int] = []
    empty: list[int] = []
    for index in Random(seed).sample(range(len(dataset)), min(len(dataset), count * _LOOKS_PER_CELL)):
        (with_objects if len(dataset.scene(index).objects) else empty).append(index)
        if len(with_objects) == count:
            break
    return (with_objects + empty)[:count]
