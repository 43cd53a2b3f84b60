"""The DOTA devkit's rules for oriented (Task 1) and horizontal boxes (Task 2), and its submission files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from slipcli.errors import SlipError
from slipcli.files import Location, atomic
from slipcli.scoring.benchmark import GroundTruth
from slipcli.structures.boxes import Ints
from slipcli.structures.detections import Detections, rows_of_each
from slipcli.structures.instances import overlaps
from slipcli.structures.objects import Floats

CLASSES = (
    *("plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle", "large-vehicle", "ship"),
    *("tennis-court", "basketball-court", "storage-tank", "soccer-ball-field", "roundabout", "harbor"),
    *("swimming-pool", "helicopter", "container-crane", "airport", "helipad"),
)
# Spelled as in the devkit, where the fourth step is 0.30000000000000004 and a recall of 0.3 falls short of it.
RECALL_STEPS = np.arange(0.0, 1.1, 0.1)
_INCLUSIVE = np.array([0, 0, 1, 1])  # the devkit's horizontal widths are max - min + 1
_PAIRS_AT_ONCE = 2**20


def dota_precision(targets: GroundTruth, found: Detections, min_iou: float = 0.5) -> Floats:
    """One category's best precision at each of the 11 recall steps. Detections with corners are Task 1."""
    found = found[np.argsort(-found.scores, kind="stable")]
    taken = _nearest_objects(targets, found, min_iou)
    taken = taken[(taken < 0) | ~targets.ignore[taken]]
    is_right = np.zeros(len(taken), np.bool_)
    is_right[np.unique(taken, return_index=True)[1]] = True
    right = (is_right & (taken >= 0)).cumsum()
    precision, recall = right / np.arange(1, len(right) + 1), right / (~targets.ignore).sum()
    return np.array([precision[recall >= step].max(initial=0) for step in RECALL_STEPS])


def _nearest_objects(targets: GroundTruth, found: Detections, min_iou: float) -> Ints:
    """For each detection, the row of the object that it overlaps most, or -1 if the IoU is not above `min_iou`."""
    nearest = np.full(len(found), -1)
    inclusive, truth = (replace(own, boxes=own.boxes + _INCLUSIVE) for own in (found, targets))
    images = int(targets.images.max()) + 1
    detections = rows_of_each(found.images, images + 1)[:-1]  # the last has those of images past any object
    for objects, rows in zip(rows_of_each(targets.images, images), detections, strict=True):
        if len(objects):
            for chunk in np.array_split(rows, len(rows) * len(objects) // _PAIRS_AT_ONCE + 1):
                table = overlaps(inclusive[chunk], truth[objects])
                nearest[chunk] = np.where(table.max(axis=1) > min_iou, objects[table.argmax(axis=1)], -1)
    return nearest


def submission_names(image_names: Sequence[str]) -> list[str]:
    """Scenes as a submission names them: without folder or extension."""
    names = [PurePosixPath(name).stem for name in image_names]
    for name, count in Counter(names).items():
        if count > 1 or len(name.split()) != 1:
            problem = f"{count} images are named '{name}'" if count > 1 else f"the image name '{name}' has a space"
            raise SlipError(f"A DOTA submission needs one distinct word for each scene, but {problem}. Rename it.")
    return names


def write_submission(
    path: Location, found: Detections, scenes: Sequence[str], categories: Sequence[str], *, rotated: bool
) -> None:
    task, shapes = (1, found.outlines.reshape(-1, 8)) if rotated else (2, found.boxes)
    with atomic(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for category, rows in zip(categories, rows_of_each(found.prompts, len(categories)), strict=True):
            columns = (found.images[rows].tolist(), found.scores[rows].tolist(), shapes[rows].tolist())
            lines = (
                f"{scenes[image]} {score:.6f} {' '.join(f'{side:.2f}' for side in box)}\n"
                for image, score, box in zip(*columns, strict=True)
            )
            name = re.sub(r"[\W_]+", "-", category.lower())
            archive.writestr(f"Task{task}_{name}.txt", "".join(lines))
