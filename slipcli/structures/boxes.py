"""How xyxy boxes overlap."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def xywh(boxes: Floats) -> Floats:
    return np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def corners_of(boxes: Floats) -> Floats:
    """(N, 4, 2), clockwise on the screen from the top left."""
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def envelope(corners: Floats) -> Floats:
    """The (N, 4) upright boxes around (N, points, 2)."""
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


def area(boxes: Floats) -> Floats:
    return np.maximum(boxes[..., 2] - boxes[..., 0], 0) * np.maximum(boxes[..., 3] - boxes[..., 1], 0)


def intersection(a: Floats, b: Floats) -> Floats:
    """The box that `a` and `b` share. They broadcast, so `a[:, None]` gives every pair."""
    return np.concatenate([np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], axis=-1)


def iou(a: Floats, b: Floats) -> Floats:
    shared = area(intersection(a, b))
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def touching_pairs(boxes: Floats, groups: Ints | None = None) -> tuple[Ints, Ints]:
    """Each pair of boxes of one group that share some area, once. A sweep along x, so that no matrix is needed."""
    left, right = boxes[:, 0], boxes[:, 2]
    if groups is not None and len(boxes):
        shift = groups * (np.ptp(boxes) + 1)
        left, right = left + shift, right + shift
    order = np.argsort(left, kind="stable")
    following = np.arange(1, len(boxes) + 1)
    counts = np.maximum(np.searchsorted(left[order], right[order]) - following, 0)
    first = np.repeat(order, counts)
    second = order[np.arange(counts.sum()) + np.repeat(following - (counts.cumsum() - counts), counts)]
    top, bottom = boxes[:, 1].copy(), boxes[:, 3].copy()
    touch = (top[first] < bottom[second]) & (top[second] < bottom[first])
    return first[touch], second[touch]
