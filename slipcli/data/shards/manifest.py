"""The manifest of a shard folder. It is written last, so a folder without one is unfinished."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from slipcli.errors import SlipError
from slipcli.files import read_artefact, sha256, write_artefact
from slipcli.structures.objects import Objects
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import spelled

MANIFEST = "manifest.json"


@dataclass
class ShardRecord:
    name: str
    sha256: str = ""
    offsets: list[int] = field(default_factory=lambda: [0])  # where each sample starts, then the file's size
    checksums: list[int] = field(default_factory=list)  # CRC-32 of each sample's bytes, checked on every read
    fingerprints: list[str] = field(default_factory=list)
    objects: dict[str, int] = field(default_factory=dict)  # per category, difficult ones included
    attribute_origins: dict[str, int] = field(default_factory=dict)
    detected_boxes: int = 0
    values: dict[str, list[str]] = field(default_factory=dict)  # per category, those that some object has

    @property
    def labelled(self) -> set[tuple[str, str]]:
        return {(category, value) for category, values in self.values.items() for value in values}

    def count(self, objects: Objects) -> None:
        for category in objects.counted().categories:
            self.objects[category] = self.objects.get(category, 0) + 1
        for labels in objects.origins:
            for origin in labels.values():
                self.attribute_origins[origin] = self.attribute_origins.get(origin, 0) + 1
        for category, attributes in zip(objects.categories, objects.attributes, strict=True):
            for dimension, label in attributes.items():
                if (value := spelled(dimension, label)) not in self.values.setdefault(category, []):
                    self.values[category].append(value)
        self.detected_boxes += int(np.isfinite(objects.scores).sum())


@dataclass
class Manifest:
    categories: list[str]  # all that the source annotates, whether or not they occur
    shards: list[ShardRecord]
    history: list[dict[str, Any]]  # one entry for each job that made these shards, oldest first
    dictionary: Dictionary | None = None  # that they were packed with

    @property
    def images(self) -> int:
        return sum(len(shard.checksums) for shard in self.shards)

    @property
    def objects(self) -> Counter[str]:
        return sum((Counter(shard.objects) for shard in self.shards), Counter())

    @property
    def attribute_origins(self) -> Counter[str]:
        return sum((Counter(shard.attribute_origins) for shard in self.shards), Counter())

    def write(self, folder: Path) -> None:
        totals = {"images": self.images, "objects": self.objects.total(), "attribute_origins": self.attribute_origins}
        shards = [vars(shard) for shard in self.shards]
        content = {"categories": self.categories, **totals, "history": self.history, "shards": shards}
        content["dictionary"] = self.dictionary and self.dictionary.to_json()
        write_artefact(folder / MANIFEST, "shards", content, indent=None)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            mend = "Make shards with `slip data pack`, or finish the job that was writing them."
            raise SlipError(f"{folder} has no {MANIFEST}, so it is not a finished shard folder. {mend}")
        content = read_artefact(path, "shards")
        try:
            manifest = cls(content["categories"], [ShardRecord(**row) for row in content["shards"]], content["history"])
            manifest.dictionary = Dictionary(**content["dictionary"]) if content.get("dictionary") else None
        except (KeyError, TypeError) as error:
            raise SlipError(f"{path} is damaged ({error}). Restore it, or pack the data again.") from None
        for shard in manifest.shards:
            if Path(shard.name).name != shard.name:
                raise SlipError(f"{path} names a shard outside its folder, '{shard.name}'. Pack the data again.")
        return manifest


def data_digest(data: Path) -> str:
    """Of a shard folder, through its manifest, or of a COCO file."""
    return sha256(data / MANIFEST if data.is_dir() else data)
