"""What every job needs of DATA, be it a shard folder or a COCO file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from slipcli.data.sample import Sample
from slipcli.errors import SlipError
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import Dictionary, own_dictionary_advice


class Dataset(ABC):
    """Samples in a fixed order, with random access. Safe to hand to loader workers."""

    path: Path
    categories: list[str]  # all that the source annotates, whether or not they occur
    attribute_origins: dict[str, int]  # how many attribute labels came from each origin
    labelled: set[tuple[str, str]]  # each category and value that some object has
    detected_boxes: int  # how many boxes came from a detector
    history: list[dict[str, Any]]  # one entry for each job that made the data, oldest first
    dictionary: Dictionary | None = None  # that the data was packed with, if it remembers

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Sample: ...

    @abstractmethod
    def fingerprints(self) -> set[str]:
        """Of every whole image, to notice scenes that two data sets share."""

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def scenes(self) -> Iterator[Scene]:
        """The annotations alone, for which no image has to exist."""
        return (sample.scene for sample in self)

    def spelled(self, scene: Scene, dictionary: Dictionary) -> Scene:
        """One of this data set's scenes, with its labels checked against a dictionary and spelled as there."""
        try:
            return replace(scene, objects=scene.objects.spelled_as(dictionary))
        except SlipError as error:
            raise SlipError(f"{self.path}, image '{scene.name}': {error} {own_dictionary_advice()}") from None
