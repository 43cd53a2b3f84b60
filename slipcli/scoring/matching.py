"""Which detections are right, by COCO's rule."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.instances import Instances, overlaps
from slipcli.structures.objects import Objects

RIGHT, WRONG, IGNORED = 1, 0, -1
MIN_IOU = 0.5


def match_objects(found: Objects, truth: Objects) -> NDArray[np.int8]:
    """RIGHT, WRONG or IGNORED for each detection of one image, within each category."""
    outcomes = np.full(len(found), WRONG, np.int8)
    for category in set(found.categories):
        rows = np.flatnonzero(found.categories == category)
        rows = rows[np.argsort(-found.scores[rows], kind="stable")]
        own = truth[truth.categories == category]
        outcomes[rows] = match_in_order(found[rows], own[~own.ignore], own[own.ignore], [MIN_IOU])[0]
    return outcomes


def match_in_order(
    found: Instances, objects: Instances, ignore_regions: Instances, min_ious: Sequence[float]
) -> NDArray[np.int8]:
    """(thresholds, detections). Each takes the free object that it overlaps most, or else an ignore region."""
    limits = np.array(min_ious)
    covered = overlaps(found, ignore_regions, of_found=True).max(axis=1, initial=0)
    outcomes = np.where(covered >= limits[:, None], IGNORED, WRONG).astype(np.int8)

    table = overlaps(found, objects)
    is_free = np.ones((len(limits), len(objects)), np.bool_)
    for row in np.flatnonzero(table.max(axis=1, initial=0) >= limits.min()):
        offers = table[row] * is_free
        takes = np.flatnonzero(offers.max(axis=1) >= limits)
        is_free[takes, offers[takes].argmax(axis=1)] = False
        outcomes[takes, row] = RIGHT
    return outcomes
