"""What may serve as the truth."""

from slipcli.data.dataset import Dataset
from slipcli.data.objects import TEACHER
from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.files import StrPath


def require_truth(data: Dataset) -> None:
    """Refuse pseudo-labels: a model that is measured against a model's labels looks better than it is."""
    counts = {"attribute labels from a teacher": data.attribute_origins.get(TEACHER, 0)}
    counts["boxes from a detector"] = data.detected_boxes
    if found := [f"{count:,} {what}" for what, count in counts.items() if count]:
        raise SlipError(
            f"{data.path} has {' and '.join(found)}, and pseudo-labels cannot serve as the truth. "
            "Use annotated data; labels from a class map are accepted."
        )


def open_truth(data: StrPath) -> Dataset:
    opened = open_data(data)
    require_truth(opened)
    return opened
