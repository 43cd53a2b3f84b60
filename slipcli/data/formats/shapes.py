"""From the shapes that people draw to a box and four corners."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slipcli.data.formats.fields import MAX_COORDINATE, Record
from slipcli.structures.boxes import Floats, area, envelope
from slipcli.structures.instances import SLANTED
from slipcli.structures.oriented import quadrilateral_area

STATES_ANGLE = "states angle"  # a record's key: its corners are meant as such, even if they lie along the axes


def oriented(flat_corners: Sequence[float]) -> Record:
    """Four corners, and the upright box around them."""
    xs, ys = flat_corners[0::2], flat_corners[1::2]
    return {"box": [min(xs), min(ys), max(xs), max(ys)], "corners": list(zip(xs, ys, strict=True))}


def turned(x: float, y: float, width: float, height: float, radians: float) -> Record:
    """A rectangle turned clockwise about its centre."""
    cos, sin = math.cos(radians) / 2, math.sin(radians) / 2
    steps = [(-width, -height), (width, -height), (width, height), (-width, height)]
    corners = [value for dx, dy in steps for value in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)]
    return oriented(corners) | {STATES_ANGLE: bool(radians)}


def rotated(box: Sequence[float], degrees: float) -> Record:
    """An xyxy box that is then turned clockwise about its centre, as CVAT stores one."""
    left, top, right, bottom = box
    if not degrees % 360:
        return {"box": box}
    return turned((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, math.radians(degrees))


def outlined(outline: ArrayLike) -> Record:
    """A polygon's box and corners: its own points if they are four, or else the smallest rectangle around them."""
    points = as_points(outline)
    if len(points) > 1 and (points[0] == points[-1]).all():
        points = points[:-1]
    box = [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]
    corners = points if len(points) == 4 and _is_convex(points.tolist()) else _smallest_rectangle(points)
    return {"box": box} if corners is None else {"box": box, "corners": corners}


def as_points(given: ArrayLike) -> Floats:
    """(P, 2) from pairs or from a flat list. Raises ValueError, with a phrase for the message."""
    try:
        points = np.asarray(given, np.float64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        points = np.zeros((0, 2))
    if not len(points) or not np.abs(points).max() < MAX_COORDINATE:
        raise ValueError(f"expected x, y points, found {str(given)[:120]}")
    return points


def states_angles(records: Iterable[Record]) -> bool:
    return any(record.get(STATES_ANGLE) for record in records)


def is_upright(corners: Floats, share: float = SLANTED) -> NDArray[np.bool_]:
    """Which of (N, 4, 2) corners say no more than their upright box."""
    return np.asarray(quadrilateral_area(corners) >= share * area(envelope(corners)))


def _is_convex(corners: list[list[float]]) -> bool:
    steps = [(x - before[0], y - before[1]) for before, (x, y) in zip([corners[-1], *corners], corners, strict=False)]
    turns = [a[0] * b[1] - a[1] * b[0] for a, b in zip([steps[-1], *steps], steps, strict=False)]
    return min(turns) > 0 or max(turns) < 0


def _smallest_rectangle(points: Floats) -> Floats | None:
    """None for points that lie on one line."""
    import shapely

    if len(points) < 3:
        return None
    ring = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(points)))
    return np.asarray(ring[:4]) if len(ring) == 5 else None
