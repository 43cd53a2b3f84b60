"""Which detections are right."""

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.boxes import area, intersection, iou
from slipcli.structures.objects import Floats, Objects

RIGHT, WRONG, IGNORED = 1, 0, -1
MIN_IOU = 0.5


def match_objects(found: Objects, truth: Objects) -> NDArray[np.int8]:
    """RIGHT, WRONG or IGNORED for each detection of one image, by COCO's rule within each category."""
    outcomes = np.full(len(found), WRONG, np.int8)
    for category in set(found.categories):
        rows = np.flatnonzero(found.categories == category)
        rows = rows[np.argsort(-found.scores[rows], kind="stable")]
        outcomes[rows] = _match_in_order(found.boxes[rows], truth[truth.categories == category])
    return outcomes


def _match_in_order(boxes: Floats, truth: Objects) -> list[int]:
    """Each box takes the free object that it overlaps most. Failing that, an ignore region may cover it."""
    free, regions = truth.boxes[~truth.ignore], truth.boxes[truth.ignore]
    outcomes = []
    for box in boxes:
        overlaps = iou(box, free)
        if (overlaps >= MIN_IOU).any():
            free = np.delete(free, overlaps.argmax(), axis=0)
            outcomes.append(RIGHT)
        else:
            outcomes.append(IGNORED if (area(intersection(box, regions)) >= MIN_IOU * area(box)).any() else WRONG)
    return outcomes
