"""What may serve as the truth."""

from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.files import StrPath
from slipcli.structures.objects import TEACHER


def open_truth(path: StrPath) -> Dataset:
    """Refuse pseudo-labels: a model that is measured against a model's labels looks better than it is."""
    data = open_data(path)
    counts = {"attribute labels from a teacher": data.attribute_origins.get(TEACHER, 0)}
    counts["boxes from a detector"] = data.detected_boxes
    if found := [f"{count:,} {what}" for what, count in counts.items() if count]:
        raise SlipError(
            f"{data.path} has {' and '.join(found)}, and pseudo-labels cannot serve as the truth. "
            "Use annotated data; labels from a class map are accepted."
        )
    return data
