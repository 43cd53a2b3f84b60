"""How oriented boxes overlap. A box is its (4, 2) corners, in order around it either way."""

from typing import Any, TypeVar

import numpy as np

from slipcli.structures.boxes import Floats, Ints, envelope, touching_pairs

Array = TypeVar("Array", bound=Any)  # of the library `xp`: NumPy, or torch for an exported graph

_PAIRS_AT_ONCE = 4096  # few enough to stay in the cache
_NEXT = [1, 2, 3, 0]  # corner
_TINY = 1e-12
_SHORT = 1e-7  # in widths of the rectangle


def quadrilateral_area(corners: Array) -> Array:
    first, second = corners[..., 2, :] - corners[..., 0, :], corners[..., 3, :] - corners[..., 1, :]
    area: Array = abs(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]) / 2
    return area


def rotated_iou(rectangles: Array, others: Array, xp: Any = np) -> Array:
    """(N,) of (N, 4, 2) pairs."""
    shared = shared_area(rectangles, others, xp)
    overlap: Array = shared / (quadrilateral_area(rectangles) + quadrilateral_area(others) - shared).clip(min=_TINY)
    return overlap


def pairs_above(rectangles: Floats, min_iou: float) -> tuple[Ints, Ints]:
    """Each pair of these (N, 4, 2) whose IoU is above `min_iou`, once."""
    first, second = touching_pairs(envelope(rectangles))
    areas = quadrilateral_area(rectangles)
    needed = (areas[first] + areas[second]) * (min_iou / (1 + min_iou))
    is_above = np.zeros(len(first), np.bool_)
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        shared = shared_area(rectangles.take(first[part], axis=0), rectangles.take(second[part], axis=0))
        is_above[part] = shared > needed[part]
    return first[is_above], second[is_above]


def shared_area(rectangles: Array, others: Array, xp: Any = np) -> Array:
    """(N,) of (N, 4, 2) pairs. A rectangle may be sheared, and the other may be any quadrilateral.

    In the rectangle's own frame it is the unit square. The other's outline, pressed into that square, encloses just the
    shared area, and Green's theorem gives that edge by edge. So touching and parallel edges are no special cases.
    """
    (x0, x1, _, x3), (y0, y1, _, y3) = rectangles.swapaxes(0, 2)
    along_x, along_y, across_x, across_y = x1 - x0, y1 - y0, x3 - x0, y3 - y0
    signed_area = along_x * across_y - along_y * across_x
    divisor = xp.where(abs(signed_area) > _TINY, signed_area, np.inf)
    x, y = (xp.stack([others[:, n, axis] - start for n in range(4)]) for axis, start in enumerate((x0, y0)))
    u = x * (across_y / divisor) - y * (across_x / divisor)  # (4, N)
    v = y * (along_x / divisor) - x * (along_y / divisor)

    # The part of each edge that lies between v = 0 and v = 1.
    next_u, next_v = u[_NEXT], v[_NEXT]
    start_v = v.clip(0, 1)
    end_v = start_v[_NEXT]
    slope = (next_u - u) / xp.where(start_v == end_v, np.inf, next_v - v)
    start_u, end_u = u + slope * (start_v - v), u + slope * (end_v - v)
    enclosed = (_mean_clipped(start_u, end_u, xp) * (end_v - start_v)).sum(0)
    shared: Array = abs(enclosed * signed_area)
    return shared


def _mean_clipped(start: Any, end: Any, xp: Any) -> Any:
    """The mean, from `start` to `end`, of a number clipped to between 0 and 1."""
    low, high = start.clip(0, 1), end.clip(0, 1)
    integral = high * (end - high / 2) - low * (start - low / 2)
    is_long = abs(end - start) > _SHORT
    return xp.where(is_long, integral / xp.where(is_long, end - start, 1.0), (low + high) / 2)
