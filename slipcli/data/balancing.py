"""Sharing out whole scenes so that every label is in each part at that part's share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from slipcli.data.perceptual_hash import HashIndex
from slipcli.structures.scene import Scene

# Names that give away a common source: Roboflow's augmented copies, and tiles cut by the DOTA devkit.
SAME_SOURCE = re.compile(r"([^/]+?)(?:_(?:jpe?g|png|tiff?|bmp)\.rf\.\w+|__[\d.]+__\d+___\d+)\.\w+$", re.I)

_PASSES = 6
_SIZE = ()  # the label that every sample has


@dataclass
class Group:
    """Samples that must stay together."""

    name: str = ""  # the least of their fingerprints, so that groups of different splits do not share a name
    indices: list[int] = field(default_factory=list)
    labels: Counter[tuple[str, ...]] = field(default_factory=Counter)


def group_scenes(scenes: Iterable[Scene], pattern: re.Pattern[str]) -> list[Group]:
    """Samples are of one scene if their whole images have the same bytes or looks, if an earlier split took them
    for one, or if the pattern finds the same in their names."""
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key], key = leaders[above], above
        return key

    def join(first: str, second: str) -> None:
        leaders[leader(first)] = leader(second)

    by_image: dict[str, Group] = defaultdict(Group)
    looks: set[str] = set()
    for index, scene in enumerate(scenes):
        if found := pattern.search(scene.name):
            join(scene.fingerprint, f"name {found.groups() or found[0]}")
        if scene.group:
            join(scene.fingerprint, f"group {scene.group}")
        if scene.perceptual_hash:
            join(scene.fingerprint, scene.perceptual_hash)
            looks.add(scene.perceptual_hash)
        group = by_image[scene.fingerprint]
        group.indices.append(index)
        group.labels[_SIZE] += 1
        for category, attributes in scene.objects[~scene.objects.ignore].descriptions():
            group.labels.update([(category,), *((category, *attribute) for attribute in attributes)])
    for first, second in _alike(sorted(looks)):
        join(first, second)
    merged: dict[str, Group] = {}
    for image, group in by_image.items():
        whole = merged.setdefault(leader(image), Group(image))
        whole.name = min(whole.name, image)
        whole.indices += group.indices
        whole.labels.update(group.labels)
    return list(merged.values())


def _alike(hashes: list[str]) -> Iterator[tuple[str, str]]:
    index = HashIndex(hashes)
    return ((own, hashes[row]) for own in hashes for row in index.near(own))


def assign_parts(groups: Sequence[Group], shares: Sequence[float], seed: int) -> list[int]:
    """Each group's part. Groups are placed, then moved, to where they most lessen the chi-squared imbalance."""
    loads, wanted = _loads(groups), np.array(shares)
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    # Heavy groups go first, while there is room to make up for them.
    order = shuffled[np.argsort(-np.log2(loads.max(axis=1)[shuffled]).round(), kind="stable")]
    held, parts = np.zeros((len(wanted), loads.shape[1])), np.full(len(groups), -1)
    for _ in range(_PASSES):
        for row in order:
            if parts[row] >= 0:
                held[parts[row]] -= loads[row]
            parts[row] = ((2 * held + loads[row]) @ loads[row] / wanted).argmin()
            held[parts[row]] += loads[row]
    for empty in np.setdiff1d(np.arange(len(wanted)), parts):
        fullest = order[parts[order] == np.bincount(parts).argmax()]
        parts[fullest[-1]] = empty
    return [int(part) for part in parts]


def _loads(groups: Sequence[Group]) -> NDArray[np.float64]:
    """Each group's share of each label. Size comes first, and weighs as much as all the labels together."""
    columns = {label: number for number, label in enumerate(sorted({key for group in groups for key in group.labels}))}
    counts = np.zeros((len(groups), len(columns)))
    for row, group in zip(counts, groups, strict=True):
        row[[columns[label] for label in group.labels]] = list(group.labels.values())
    counts /= counts.sum(axis=0)
    counts[:, columns[_SIZE]] *= np.sqrt(len(columns))
    return counts
