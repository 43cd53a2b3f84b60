"""What may serve as the truth."""

import numpy as np

from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.files import StrPath
from slipcli.structures.objects import TEACHER


def open_truth(path: StrPath) -> Dataset:
    """Refuse pseudo-labels: a model that is measured against a model's labels looks better than it is."""
    data = open_data(path)
    counts = {"attribute labels from a teacher": data.attribute_origins.get(TEACHER, 0)}
    counts["boxes from a detector"] = 0 if _has_only_scores_of_one(data) else data.detected_boxes
    if found := [f"{count:,} {what}" for what, count in counts.items() if count]:
        raise SlipError(
            f"{data.path} has {' and '.join(found)}, and pseudo-labels cannot serve as the truth. "
            "Use annotated data; labels from a class map are accepted."
        )
    return data


def _has_only_scores_of_one(data: Dataset) -> bool:
    """Annotation tools give that score to the boxes that people drew."""
    if not data.detected_boxes or any("detector" in job for job in data.history):
        return False
    return all((np.nan_to_num(scene.objects.scores, nan=1) == 1).all() for scene in data.scenes())
