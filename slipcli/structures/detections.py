"""Detections as columns: a benchmark has millions of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.boxes import Ints
from slipcli.structures.objects import Floats

MAX_DETECTIONS = 3000  # per prompt and image, as in the paper's benchmark


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Floats  # (N, 4) xyxy pixels
    scores: Floats
    prompts: Ints  # positions in a list of prompts
    images: Ints  # positions in a list of images or tiles

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        parts = [cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64)), *parts]
        return cls(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)})

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> Self:
        return type(self)(**{f.name: getattr(self, f.name)[rows] for f in fields(self)})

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
