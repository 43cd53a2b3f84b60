"""Splitting data by scene, and merging data."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from slipcli.data.balancing import SAME_SOURCE, Group, assign_parts, group_scenes
from slipcli.data.dataset import Dataset
from slipcli.data.dictionaries import united_dictionary
from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.saving import check_output, numbered, save_data, save_parts
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, claim, location
from slipcli.progress import track
from slipcli.structures.objects import column
from slipcli.structures.scene import Scene
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import spelled

DEFAULT_PARTS = {"train": 0.7, "calibration": 0.15, "val": 0.15}


@dataclass(frozen=True)
class Part:
    path: Location
    scenes: int
    images: int
    objects: int
    labels: dict[str, int]  # objects of each category, and of each value as "Plane + Jet"


@dataclass(frozen=True)
class Merging:
    output: Location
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
    """Write a shard folder for each part, keeping scenes whole and every label at each part's share.

    Args:
        data: A shard folder or a COCO file.
        output: The folder that gets the parts.
        parts: Each part's name and share.
        seed: The same seed gives the same split.
        group: A regular expression that finds the scene in an image's name.
        force: Replace an earlier split.

    Returns:
        Each part by its name. Its samples have their scene in `Scene.group`.
    """
    folder, dataset, shares, pattern = location(output), open_data(data), _shares(parts), _pattern(group)
    with claim(folder):
        check_output(folder, [dataset.path], force=force, in_parts=True)
        hashes: list[str | None] = []
        groups = group_scenes(_hashed_scenes(dataset, hashes), pattern)
        if len(groups) < len(parts):
            mend = f"Ask for fewer {option('parts')}."
            raise SlipError(f"{dataset.path} has {len(groups)} scene(s), too few for {len(parts)} parts. {mend}")
        members: dict[str, list[Group]] = {name: [] for name in parts}
        for own, place in zip(groups, assign_parts(groups, shares, seed), strict=True):
            members[list(parts)[place]].append(own)
        settings = {"parts": dict(parts), "seed": seed, "group": group}
        manifests, samples = {}, {}
        for name, scenes in members.items():
            history = [*dataset.history, {"job": "split", "part": name, **settings}]
            manifests[name] = Manifest(dataset.categories, [], history, dataset.dictionary)
            samples[name] = _part(dataset, scenes, name, hashes)
        save_parts(folder, manifests, samples)
    result = {}
    for name, manifest in manifests.items():
        counts = len(members[name]), manifest.images, manifest.objects.total()
        result[name] = Part(folder / name, *counts, _labels(members[name]))
    return result


def merge(inputs: Sequence[StrPath], output: StrPath, *, force: bool = False) -> Merging:
    """Join data sets. Only categories that all annotate are kept: in the others' images, their objects have no boxes.

    Args:
        inputs: Shard folders or COCO files.
        output: The shard folder to write. Its images get new ids.
        force: Replace packed data there.

    Returns:
        What was written and what was dropped.
    """
    folder, datasets = location(output), [open_data(data) for data in inputs]
    everywhere = set.intersection(*(set(map(fold, dataset.categories)) for dataset in datasets))
    shared = {fold(name): name for name in datasets[0].categories if fold(name) in everywhere}
    if not shared and any(dataset.categories for dataset in datasets):
        mend = "Pack each with `slip data pack --map`, so that names agree."
        raise SlipError(f"No category is annotated in all of the inputs. {mend}")
    dictionary, dropped = united_dictionary(datasets), Counter[str]()
    samples = (sample for dataset in datasets for sample in _only(dataset, shared, dropped))
    job = {"job": "merge", "inputs": [dataset.path.resolve().name for dataset in datasets], "dropped": dropped}
    history = [*(entry for dataset in datasets for entry in dataset.history), job]
    with claim(folder):
        check_output(folder, [dataset.path for dataset in datasets], force=force)
        manifest = save_data(folder, numbered(samples), list(shared.values()), history, dictionary)
    return Merging(folder, manifest.images, manifest.objects.total(), manifest.categories, dict(dropped))


def _hashed_scenes(dataset: Dataset, hashes: list[str | None]) -> Iterator[Scene]:
    """The hashes are noted, so that the parts get them without decoding again."""
    for scene in track(dataset.hashed_scenes(), "Reading", len(dataset)):
        hashes.append(scene.perceptual_hash)
        yield scene


def _part(dataset: Dataset, groups: list[Group], name: str, hashes: list[str | None]) -> Iterator[Sample]:
    scenes = {index: members.name for members in groups for index in members.indices}
    indices = sorted(scenes)
    for index, sample in zip(indices, track(dataset.read(indices), f"Writing {name}", len(indices)), strict=True):
        yield sample.with_scene(split=name, group=scenes[index], perceptual_hash=hashes[index])


def _labels(groups: list[Group]) -> dict[str, int]:
    labels = Counter[str]()
    for members in groups:
        for label, count in members.labels.items():
            if label:
                category, *attribute = label
                labels[f"{category} + {spelled(*attribute)}" if attribute else category] += count
    return dict(labels)


def _only(dataset: Dataset, categories: Mapping[str, str], dropped: Counter[str]) -> Iterator[Sample]:
    for sample in track(dataset, f"Merging {dataset.path.name}", len(dataset)):
        names = sample.scene.objects.categories
        dropped.update(name for name in names if fold(name) not in categories)
        kept = sample.scene.objects[[row for row, name in enumerate(names) if fold(name) in categories]]
        objects = replace(kept, categories=column([categories[fold(name)] for name in kept.categories]))
        yield sample.with_scene(objects=objects)


def _shares(parts: Mapping[str, float]) -> list[float]:
    if len(parts) < 2 or not all(re.fullmatch(r"\w[\w-]*", name) and 0 < parts[name] < math.inf for name in parts):
        example = "such as train=0.8,val=0.2"
        raise SlipError(f"{option('parts')} needs two or more plain names, each with a share above 0, {example}.")
    return [share / sum(parts.values()) for share in parts.values()]


def _pattern(group: str | None) -> re.Pattern[str]:
    try:
        return re.compile(group) if group else SAME_SOURCE
    except re.error as error:
        mend = "Try one like '^(.*)_crop'."
        raise SlipError(f"{option('group', group)} is not a regular expression ({error}). {mend}") from None
