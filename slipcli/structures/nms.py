"""Greedy non-maximum suppression for many prompts at once.

Boxes do not depend on the prompt, so their overlaps are found once. Boxes that overlap form clusters, which cannot
affect each other. Each round takes the best box left for every cluster and prompt, and strikes out its neighbours.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.boxes import Ints, iou, touching_pairs
from slipcli.structures.detections import best_of_each
from slipcli.structures.objects import Floats
from slipcli.structures.oriented import pairs_above
from slipcli.structures.seams import components

MAX_IOU = 0.5
MAX_ROTATED_IOU = 0.3  # neighbours hardly overlap, and a thin box that is turned a little soon falls below a half

Logits = NDArray[np.float32]


def nms(
    boxes: Floats, logits: Logits, min_logit: float, limit: int, corners: Floats | None = None
) -> tuple[Ints, Ints]:
    """The region and the prompt of each survivor, by prompt and falling score.

    `boxes` is (regions, 4) and `logits` (regions, prompts). With (regions, 4, 2) `corners`, the IoU is rotated.
    """
    best = logits.max(axis=1, initial=-np.inf)
    candidates = np.flatnonzero(best >= min_logit)
    rivals = _rivals(boxes[candidates], None if corners is None else corners[candidates])
    kept = [np.zeros((2, 0), np.int64)]
    for members, overlaps in _clusters(*rivals, len(candidates)):
        regions = candidates[members]
        table = logits[regions]
        table[members < 0] = -np.inf
        kept += [np.stack([regions[c, place], p]) for c, place, p in _rounds(table, overlaps, min_logit, limit)]
    regions, prompts = np.concatenate(kept, axis=1)
    order = np.argsort(regions, kind="stable")  # so that ties go to the earlier region, however clusters fell
    order = order[best_of_each(prompts[order], logits[regions[order], prompts[order]], limit)]
    return regions[order], prompts[order]


def _rivals(boxes: Floats, corners: Floats | None) -> tuple[Ints, Ints]:
    """The pairs that overlap too much for both to stay."""
    if corners is not None:
        return pairs_above(corners, MAX_ROTATED_IOU)
    first, second = touching_pairs(boxes)
    is_rival = iou(boxes[first], boxes[second]) > MAX_IOU
    return first[is_rival], second[is_rival]


def _clusters(first: Ints, second: Ints, count: int) -> Iterator[tuple[Ints, NDArray[np.bool_]]]:
    """Clusters of like size together: members (clusters, width) padded with -1, overlaps (clusters, width, width)."""
    cluster = components(first, second, count)
    sizes = np.bincount(cluster)
    order = np.argsort(cluster, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    bands = np.ceil(np.log2(sizes))
    for band in np.unique(bands):
        is_chosen = bands == band
        slot, width = (is_chosen.cumsum() - 1)[cluster], sizes[is_chosen].max()
        rows, edges = np.flatnonzero(is_chosen[cluster]), is_chosen[cluster[first]]
        members = np.full((is_chosen.sum(), width), -1)
        members[slot[rows], place[rows]] = rows
        overlaps = np.tile(np.eye(width, dtype=np.bool_), (len(members), 1, 1))
        overlaps[slot[first[edges]], place[first[edges]], place[second[edges]]] = True
        yield members, overlaps | overlaps.transpose(0, 2, 1)


def _rounds(
    table: Logits, overlaps: NDArray[np.bool_], min_logit: float, limit: int
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Each round's winners, as cluster, place and prompt. `table` is (clusters, width, prompts)."""
    clusters, prompts = np.nonzero(table.max(axis=1) >= min_logit)
    left = table[clusters, :, prompts]
    for _ in range(limit):
        if not len(left):
            return
        places = left.argmax(axis=1)
        yield clusters, places, prompts
        np.putmask(left, overlaps[clusters, places], -np.inf)
        goes_on = (left >= min_logit).any(axis=1)
        clusters, prompts, left = clusters[goes_on], prompts[goes_on], left[goes_on]
