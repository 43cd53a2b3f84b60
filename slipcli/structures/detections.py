"""Detections as columns: a benchmark has millions of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from slipcli.structures.boxes import Floats, Ints
from slipcli.structures.instances import Instances
from slipcli.structures.objects import Objects, column

MAX_DETECTIONS = 3000  # per prompt and image, as in the paper's benchmark


@dataclass(frozen=True, eq=False)
class Detections(Instances):
    prompts: Ints  # positions in a list of prompts
    images: Ints  # positions in a list of images or tiles

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64))

    def named(self, prompts: Sequence[str]) -> Objects:
        """One image's detections as objects, each with its prompt's text as its category."""
        return Objects(
            boxes=self.boxes,
            scores=self.scores,
            corners=self.corners,
            categories=column(prompts)[self.prompts],
            attributes=column([{} for _ in self.prompts]),
            origins=column([{} for _ in self.prompts]),
            flags=np.full(len(self), "", np.object_),
            ids=np.arange(len(self)),
            evidence=np.full(len(self), None),
        )

    def in_image(self, number: int) -> Self:
        return replace(self, images=np.full(len(self), number))


def rows_of_each(numbers: Ints, count: int) -> list[Ints]:
    """For each number below `count`, the rows that hold it, in their order."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(1, count)))[:count]


def best_of_each(numbers: Ints, scores: Floats, limit: int) -> Ints:
    """The rows of each number's `limit` highest scores, ordered by number and then by falling score."""
    order = np.lexsort((-scores, numbers))
    places = np.arange(len(order)) - np.searchsorted(numbers[order], numbers[order])
    return order[places < limit]
