"""COCO's AP with rotated IoU, which its scorers do not have for any four corners."""

import numpy as np

from slipcli.scoring.benchmark import GroundTruth
from slipcli.scoring.coco import IOU_THRESHOLDS, RECALL_STEPS
from slipcli.scoring.matching import IGNORED, RIGHT, WRONG, match_in_order
from slipcli.structures.boxes import Floats
from slipcli.structures.detections import MAX_DETECTIONS, Detections, best_of_each, rows_of_each


def rotated_precision(targets: GroundTruth, found: Detections, prompts: int) -> Floats:
    """(IoU thresholds, recall steps, prompts). Every prompt needs an object."""
    pairs = zip(rows_of_each(targets.prompts, prompts), rows_of_each(found.prompts, prompts), strict=True)
    return np.stack([_precision(targets[objects], found[rows]) for objects, rows in pairs], axis=2)


def _precision(targets: GroundTruth, found: Detections) -> Floats:
    found = found[best_of_each(found.images, found.scores, MAX_DETECTIONS)]
    min_ious, images = np.linspace(0.5, 0.95, IOU_THRESHOLDS).tolist(), int(targets.images.max()) + 1
    outcomes = np.full((IOU_THRESHOLDS, len(found)), WRONG, np.int8)
    detections = rows_of_each(found.images, images + 1)[:-1]  # the last has those of images past any object
    for objects, rows in zip(rows_of_each(targets.images, images), detections, strict=True):
        if len(objects) and len(rows):
            own = targets[objects]
            outcomes[:, rows] = match_in_order(found[rows], own[~own.ignore], own[own.ignore], min_ious)

    curves = []
    for ranked in outcomes[:, np.argsort(-found.scores, kind="stable")]:
        right = (ranked[ranked != IGNORED] == RIGHT).cumsum()
        best_from_here = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
        reached = np.searchsorted(right / (~targets.ignore).sum(), np.linspace(0, 1, RECALL_STEPS))
        curves.append(np.append(best_from_here, 0)[reached])
    return np.array(curves)
