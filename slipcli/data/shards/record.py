"""What the manifest says of one shard."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

from slipcli.data.descriptions import DescriptionTable
from slipcli.structures.objects import Objects
from slipcli.vocabulary.prompts import spelled

BLOCK = 512  # tar's
_SCENE_KEY = re.compile(r"[^:]*(:([0-9a-f]{64})?)?")


@dataclass
class ShardRecord:
    """The fields that may be None are those that format 1 lacks."""

    name: str
    sha256: str = ""
    offsets: list[int] = field(default_factory=lambda: [0])  # where each sample starts, then the file's size
    checksums: list[int] = field(default_factory=list)  # CRC-32 of each sample's bytes, checked on every read
    annotation_offsets: list[int] | None = None  # where each sample's JSON starts; it ends with the sample
    annotation_checksums: list[int] | None = None
    scene_keys: list[str] = field(default_factory=list)
    objects: dict[str, int] = field(default_factory=dict)  # per category, difficult ones included
    oriented_objects: int | None = 0
    attribute_origins: dict[str, int] = field(default_factory=dict)
    detected_boxes: int = 0
    values: dict[str, list[str]] = field(default_factory=dict)  # per category, those that some object has
    descriptions: DescriptionTable | None = field(default=None, compare=False, repr=False)

    @property
    def labelled(self) -> set[tuple[str, str]]:
        return {(category, value) for category, values in self.values.items() for value in values}

    def count(self, objects: Objects) -> None:
        counted = objects.counted()
        for category in counted.categories:
            self.objects[category] = self.objects.get(category, 0) + 1
        self.oriented_objects = (self.oriented_objects or 0) + int(counted.is_oriented.sum())
        for labels in objects.origins:
            for origin in labels.values():
                self.attribute_origins[origin] = self.attribute_origins.get(origin, 0) + 1
        for category, attributes in zip(objects.categories, objects.attributes, strict=True):
            for dimension, label in attributes.items():
                if (value := spelled(dimension, label)) not in self.values.setdefault(category, []):
                    self.values[category].append(value)
        self.detected_boxes += int(np.isfinite(objects.scores).sum())

    def to_json(self) -> dict[str, Any]:
        """Without the descriptions, which the manifest stores for all shards together."""
        return {key: value for key, value in vars(self).items() if key != "descriptions"}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Raises ValueError, TypeError or AttributeError if it is damaged."""
        if "fingerprints" in content:  # format 1
            content = content | {"scene_keys": content["fingerprints"], "oriented_objects": None}
            del content["fingerprints"]
        record = cls(**content)
        record._check_layout()
        record._check_summary()
        return record

    def _check_layout(self) -> None:
        bounds, samples = self.offsets, len(self.offsets) - 1
        if self.annotation_offsets is None:
            lists = [self.checksums]
        else:
            lists = [self.checksums, self.annotation_offsets, self.annotation_checksums or []]
        if samples < 1 or any(len(numbers) != samples for numbers in lists):
            raise ValueError(f"the lists of {self.name} differ in length")
        if self.annotation_offsets:
            bounds = [0] * (2 * samples + 1)
            bounds[::2], bounds[1::2] = self.offsets, self.annotation_offsets
        are_whole = set(map(type, bounds + self.checksums)) == {int}
        if not are_whole or bounds[0] or any(end <= start or end % BLOCK for start, end in pairwise(bounds)):
            raise ValueError(f"the offsets of {self.name} are impossible")

    def _check_summary(self) -> None:
        counts = [*self.objects.values(), *self.attribute_origins.values(), self.detected_boxes]
        if not all(isinstance(count, int) and count >= 0 for count in [*counts, self.oriented_objects or 0]):
            raise ValueError(f"the counts of {self.name} are impossible")
        names = [self.name, self.sha256, *self.scene_keys, *(value for _, value in self.labelled)]
        if not self.scene_keys or set(map(type, names)) != {str}:
            raise ValueError(f"the names in {self.name} are missing or not text")
        if not all(map(_SCENE_KEY.fullmatch, self.scene_keys)):
            raise ValueError(f"the perceptual hashes of {self.name} are garbled")
