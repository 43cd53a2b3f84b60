"""Counting, drawing and verifying data."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import Manifest
from slipcli.data.statistics import Statistics
from slipcli.errors import SlipError
from slipcli.files import StrPath, atomic, refuse_overwrite, sha256
from slipcli.outputs.contact_sheet import contact_sheet
from slipcli.progress import track

_LOOKS_PER_CELL = 20  # samples read in search of one with objects


@dataclass(frozen=True)
class Sheet:
    output: Path
    images: list[str]


@dataclass(frozen=True)
class Verification:
    shards: int
    images: int


def statistics(data: StrPath) -> Statistics:
    dataset = open_data(data)
    return Statistics.of(track(dataset.scenes(), "Counting", len(dataset)))


def draw_sheet(data: StrPath, output: StrPath, *, count: int = 9, seed: int = 0, force: bool = False) -> Sheet:
    """A contact sheet of random samples, those with objects first."""
    path, dataset = Path(output), open_data(data)
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SlipError(f"{path} is not the name of a picture. Give -o a name that ends in .png or .jpg.")
    refuse_overwrite(path, force=force)
    with_objects: list[Sample] = []
    empty: list[Sample] = []
    for index in Random(seed).sample(range(len(dataset)), min(len(dataset), count * _LOOKS_PER_CELL)):
        sample = dataset[index]
        (with_objects if len(sample.scene.objects) else empty).append(sample)
        del empty[count:]
        if len(with_objects) == count:
            break
    if not (samples := (with_objects + empty)[:count]):
        raise SlipError(f"{data} has no images to show. Check the path.")
    with atomic(path) as scratch:
        contact_sheet(samples).save(scratch)
    return Sheet(path, [sample.scene.name for sample in samples])


def verify(data: StrPath) -> Verification:
    """Check every shard against its hash and name all that fail. Of a COCO file, check every image."""
    folder = Path(data)
    shards = Manifest.read(folder).shards if folder.is_dir() else []
    faults = [
        f"{path} {'was cut or altered' if path.is_file() else 'is missing'}"
        for shard in track(shards, "Hashing", len(shards))
        if not (path := folder / shard.name).is_file() or sha256(path) != shard.sha256
    ]
    if faults:
        raise SlipError(f"{'; '.join(faults)}. Restore what is damaged, or pack the data again.")
    dataset = open_data(data)
    return Verification(len(shards), sum(1 for _ in track(dataset, "Reading", len(dataset))))
