"""Splitting data by scene, and merging data."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from slipcli.data.balancing import SAME_SOURCE, assign_parts, group_scenes
from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import check_output, numbered, save_data
from slipcli.errors import SlipError
from slipcli.files import StrPath, atomic
from slipcli.progress import track
from slipcli.structures.objects import column
from slipcli.vocabulary.names import fold

DEFAULT_PARTS = {"train": 0.7, "calibration": 0.15, "val": 0.15}


@dataclass(frozen=True)
class Part:
    path: Path
    scenes: int
    images: int
    objects: int
    labels: dict[str, int]  # objects of each category, and of each value as "Plane + Jet"


@dataclass(frozen=True)
class Merging:
    output: Path
    images: int
    objects: int
    categories: list[str]
    dropped: dict[str, int]  # objects of each category that only some of the inputs annotate


def split(
    data: StrPath,
    output: StrPath,
    *,
    parts: Mapping[str, float] = DEFAULT_PARTS,
    seed: int = 0,
    group: str | None = None,
    force: bool = False,
) -> dict[str, Part]:
    """Write a shard folder for each part. `group` is a regular expression that finds the scene in an image's name."""
    folder, dataset, shares = Path(output), open_data(data), _shares(parts)
    check_output(folder, [dataset.path], force=force, in_parts=True)
    groups = group_scenes((sample.scene for sample in track(dataset, "Reading", len(dataset))), _pattern(group))
    if len(groups) < len(parts):
        raise SlipError(f"{data} has {len(groups)} scene(s), too few for {len(parts)} parts. Ask for fewer --parts.")
    places, result = assign_parts(groups, shares, seed), {}
    with atomic(folder) as scratch:
        for number, name in enumerate(parts):
            own = [members for members, place in zip(groups, places, strict=True) if place == number]
            indices, labels = sorted(i for members in own for i in members.indices), Counter[str]()
            for members in own:
                labels.update({" + ".join(label[::2]): count for label, count in members.labels.items() if label})
            samples = (dataset[i].with_scene(split=name) for i in track(indices, f"Writing {name}", len(indices)))
            job = {"job": "split", "part": name, "parts": dict(parts), "seed": seed, "group": group}
            manifest = save_data(scratch / name, samples, dataset.categories, [*dataset.history, job])
            result[name] = Part(folder / name, len(own), manifest.images, manifest.objects.total(), dict(labels))
    return result


def merge(inputs: Sequence[StrPath], output: StrPath, *, force: bool = False) -> Merging:
    """Only categories that every input annotates are kept: in the others' images, their objects have no boxes."""
    folder, datasets = Path(output), [open_data(data) for data in inputs]
    check_output(folder, [dataset.path for dataset in datasets], force=force)
    everywhere = set.intersection(*(set(map(fold, dataset.categories)) for dataset in datasets))
    shared = {fold(name): name for name in datasets[0].categories if fold(name) in everywhere}
    if not shared and any(dataset.categories for dataset in datasets):
        raise SlipError("No category is annotated in all of the inputs. Pack each with its --map, so that names agree.")
    dropped: Counter[str] = Counter()
    samples = (sample for dataset in datasets for sample in _only(dataset, shared, dropped))
    job = {"job": "merge", "inputs": [dataset.path.resolve().name for dataset in datasets], "dropped": dropped}
    history = [*(entry for dataset in datasets for entry in dataset.history), job]
    manifest = save_data(folder, numbered(samples), list(shared.values()), history)
    return Merging(folder, manifest.images, manifest.objects.total(), manifest.categories, dict(dropped))


def _only(dataset: Dataset, categories: Mapping[str, str], dropped: Counter[str]) -> Iterator[Sample]:
    for sample in track(dataset, f"Merging {dataset.path.name}", len(dataset)):
        names = sample.scene.objects.categories
        dropped.update(name for name in names if fold(name) not in categories)
        kept = sample.scene.objects[[row for row, name in enumerate(names) if fold(name) in categories]]
        objects = replace(kept, categories=column([categories[fold(name)] for name in kept.categories]))
        yield sample.with_scene(objects=objects)


def _shares(parts: Mapping[str, float]) -> list[float]:
    if len(parts) < 2 or not all(re.fullmatch(r"\w[\w-]*", name) and 0 < parts[name] < math.inf for name in parts):
        raise SlipError("--parts needs two or more plain names, each with a share above 0, such as train=0.8,val=0.2.")
    return [share / sum(parts.values()) for share in parts.values()]


def _pattern(group: str | None) -> re.Pattern[str]:
    try:
        return re.compile(group) if group else SAME_SOURCE
    except re.error as error:
        raise SlipError(f"--group {group} is not a regular expression ({error}). Try one like '^(.*)_crop'.") from None
