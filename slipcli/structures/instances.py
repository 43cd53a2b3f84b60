"""Boxes with scores: what annotations and detections share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.boxes import Floats, area, corners_of, envelope, intersection
from slipcli.structures.oriented import quadrilateral_area, shared_area

SLANTED = 0.97  # of the upright box around it, which a slanted outline fills less of
_NO_CORNERS = np.empty((0, 4, 2))


@dataclass(frozen=True, eq=False)
class Instances:
    """Every field has one row per instance, and indexing selects from all of them at once.

    Coordinates are pixels, with (0, 0) at the outer corner of the first pixel.
    """

    boxes: Floats  # (N, 4) xyxy; for an oriented instance, the upright box around it
    scores: Floats  # (N,) a detector's score, or NaN for a box that was annotated
    corners: Floats = field(default_factory=lambda: _NO_CORNERS, kw_only=True)  # (N, 4, 2), or NaN where upright

    def __post_init__(self) -> None:
        if self.corners is _NO_CORNERS:
            object.__setattr__(self, "corners", np.full((len(self), 4, 2), np.nan))
        if len(set(map(len, vars(self).values()))) > 1:
            lengths = {name: len(column) for name, column in vars(self).items()}
            raise ValueError(f"The fields of {type(self).__name__} differ in length: {lengths}")

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        parts = parts or [cls.empty()]
        return cls(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)})

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: int | slice | Sequence[int] | NDArray[Any]) -> Self:
        """An integer gives one row, in the same type."""
        chosen = [rows] if isinstance(rows, int | np.integer) else rows
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})

    @property
    def is_oriented(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.corners[:, 0, 0]))

    @property
    def is_slanted(self) -> NDArray[np.bool_]:
        """Whether the corners say more than an upright box would."""
        return np.asarray(quadrilateral_area(self.corners) < SLANTED * area(envelope(self.corners)))

    @property
    def outlines(self) -> Floats:
        """(N, 4, 2): the corners of each, oriented or not."""
        return np.where(self.is_oriented[:, None, None], self.corners, corners_of(self.boxes))

    @property
    def centres(self) -> Floats:
        return np.asarray(self.outlines.mean(axis=1))

    @property
    def sizes(self) -> Floats:
        """(N, 2) widths and heights of the upright boxes."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def sides(self) -> Floats:
        """(N, 2) lengths and widths, along the instance's own axes."""
        edges = np.linalg.norm(self.outlines - self.outlines[:, [1, 2, 3, 0]], axis=2)
        return np.sort((edges[:, :2] + edges[:, 2:]) / 2, axis=1)[:, ::-1]

    def upright(self) -> Self:
        return replace(self, corners=_NO_CORNERS)

    def moved(self, x: float, y: float) -> Self:
        return replace(self, boxes=self.boxes + np.array([x, y, x, y]), corners=self.corners + np.array([x, y]))

    def scaled(self, x: float, y: float) -> Self:
        return replace(self, boxes=self.boxes * np.array([x, y, x, y]), corners=self.corners * np.array([x, y]))

    def clipped(self, width: float, height: float) -> Self:
        """Boxes cut to the image. Corners stay as they are."""
        return replace(self, boxes=self.boxes.clip(0, [width, height, width, height]))

    def transformed(self, affine: Floats) -> Self:
        """Under a (2, 3) matrix: a flip, a turn or any other."""
        matrix, shift = affine[:, :2].T, affine[:, 2]
        corners = self.corners @ matrix + shift
        boxes = envelope(corners_of(self.boxes) @ matrix + shift)
        if np.count_nonzero(matrix) > 2:  # off the axes, the box around a turned box would be too large
            boxes[self.is_oriented] = envelope(corners[self.is_oriented])
        return replace(self, boxes=boxes, corners=corners)


def overlaps(found: Instances, others: Instances, *, of_found: bool = False) -> Floats:
    """(N, M) IoU: rotated where both are oriented, else of the upright boxes. `found` has rectangles.

    With `of_found`, the shared area is divided by the area of `found` alone, which is how ignore regions cover it.
    """
    shared = area(intersection(found.boxes[:, None], others.boxes))
    own = np.repeat(area(found.boxes)[:, None], len(others), axis=1)
    theirs = np.repeat(area(others.boxes)[None], len(found), axis=0)
    rows, columns = np.nonzero((shared > 0) & found.is_oriented[:, None] & others.is_oriented)
    if len(rows):
        shared[rows, columns] = shared_area(found.corners[rows], others.corners[columns])
        own[rows, columns] = quadrilateral_area(found.corners)[rows]
        theirs[rows, columns] = quadrilateral_area(others.corners)[columns]
    return np.asarray(shared / np.maximum(own if of_found else own + theirs - shared, 1e-12))
