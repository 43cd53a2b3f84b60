"""One detection for an object that several overlapping tiles saw."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from slipcli.structures.boxes import Ints, area, envelope, intersection, iou, touching_pairs
from slipcli.structures.detections import Detections, best_of_each, rows_of_each
from slipcli.structures.objects import Floats

SAME_OBJECT_IOU = 0.5
# A box counts as cut if it ends this close to a seam, as shares of the tile's side and of its own.
EDGE_OF_TILE, EDGE_OF_BOX = 0.005, 0.05


def merge_tiles(found: Detections, windows: Floats) -> tuple[Detections, Ints]:
    """The merged detections, and the row of `found` that each came from.

    Boxes and `windows` are in the scene's pixels, and `found.images` says which window made each detection.
    The best whole view of an object stands for it. If every view is cut, their boxes are joined.
    """
    if len(windows) < 2 or not len(found):
        return found, np.arange(len(found))
    objects = components(*_same_objects(found, windows), len(found))
    is_whole = ~_is_cut(found.boxes, windows, found.images)
    by_score = np.argsort(-found.scores, kind="stable")
    rows = np.sort(by_score[best_of_each(objects[by_score], is_whole[by_score].astype(np.float64), 1)])
    merged = found[rows]
    is_joined = ~is_whole[rows] & (np.bincount(objects)[objects[rows]] > 1)
    if is_joined.any():
        views = rows_of_each(objects, len(rows))
        for row in np.flatnonzero(is_joined):
            merged.boxes[row], merged.corners[row] = _joined(found[views[objects[rows[row]]]])
    return merged, rows


def _joined(views: Detections) -> tuple[Floats, Floats]:
    """The box and the corners that take in all of these."""
    box = envelope(views.boxes.reshape(1, -1, 2))[0]
    if not views.is_oriented.all():
        return box, views.corners[0]
    rectangle = shapely.oriented_envelope(shapely.multipoints(views.corners.reshape(-1, 2)))
    return box, shapely.get_coordinates(rectangle)[:4]


def components(first: Ints, second: Ints, count: int) -> Ints:
    """A number for each of `count` nodes, shared by those that these edges connect."""
    graph = coo_array((np.ones(len(first), np.bool_), (first, second)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _same_objects(found: Detections, windows: Floats) -> tuple[Ints, Ints]:
    rows = rows_of_each(found.images, len(windows))
    pairs = [np.zeros((2, 0), np.int64)]
    for a, b in zip(*touching_pairs(windows), strict=True):
        if len(rows[a]) and len(rows[b]):
            both = np.concatenate([rows[a], rows[b]])
            shared_window = intersection(windows[a], windows[b])
            seen_by_both = intersection(found.boxes[both], shared_window)
            inside = area(seen_by_both) > 0
            pairs.append(both[inside][_partners(replace(found[both], boxes=seen_by_both)[inside], shared_window)])
    first, second = np.concatenate(pairs, axis=1)
    return first, second


def _partners(found: Detections, window: Floats) -> Ints:
    """(2, N): detections of two tiles, paired one to one so that neighbouring objects never chain into one."""
    pairs = np.array(touching_pairs(found.boxes, found.prompts))
    pairs = pairs[:, np.not_equal(*found.images[pairs])]
    overlaps = iou(*found.boxes[pairs])
    if (is_oriented := found.is_oriented[pairs].all(axis=0)).any():
        overlaps[is_oriented] = _rotated_iou_within(window, found.corners[pairs[:, is_oriented]])
    is_candidate = overlaps > SAME_OBJECT_IOU
    pairs, overlaps = np.sort(pairs[:, is_candidate], axis=0), overlaps[is_candidate]
    return pairs[:, np.intersect1d(best_of_each(pairs[0], overlaps, 1), best_of_each(pairs[1], overlaps, 1))]


def _rotated_iou_within(window: Floats, pairs: Floats) -> Floats:
    """Of (2, N, 4, 2) corners, counting only what lies in the window."""
    first, second = shapely.intersection(shapely.polygons(pairs), shapely.box(*window))
    shared = shapely.area(shapely.intersection(first, second))
    return np.asarray(shared / np.maximum(shapely.area(first) + shapely.area(second) - shared, 1e-12))


def _is_cut(boxes: Floats, windows: Floats, tiles: Ints) -> NDArray[np.bool_]:
    is_seam = windows != np.concatenate([windows[:, :2].min(axis=0), windows[:, 2:].max(axis=0)])
    own = windows[tiles]
    margins = EDGE_OF_TILE * (own[:, 2:] - own[:, :2]) + EDGE_OF_BOX * (boxes[:, 2:] - boxes[:, :2])
    gaps = (boxes - own) * [1, 1, -1, -1]
    return np.asarray((is_seam[tiles] & (gaps < np.tile(margins, 2))).any(axis=1))
