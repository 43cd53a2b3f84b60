"""Which category a `category_id` of COCO results means."""

from typing import Any

from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.errors import SlipError
from slipcli.structures.scene import id_key

_MEND = "Score against the COCO file that the model was trained with, or give each record a 'prompt'."


def category_names(used: set[str], listed: Any, data: Dataset) -> dict[str, str]:
    """For the `used` ids. `listed` are the categories of the predictions file itself, if it has any."""
    if not used:
        return {}
    numberings = [_own_numbering(listed)] if listed else _numberings(data)
    readings = [{key: names[key] for key in used} for names in numberings if used <= names.keys()]
    if not readings:
        unknown = min(used - numberings[0].keys())
        raise SlipError(f"its category_id {unknown} is not that of a category of the data. {_MEND}")
    if any(reading != readings[0] for reading in readings):
        raise SlipError(f"its category ids mean one thing in the data's source and another in its export. {_MEND}")
    return readings[0]


def _own_numbering(listed: Any) -> dict[str, str]:
    try:
        return {id_key(category["id"]): str(category["name"]) for category in listed}
    except (KeyError, TypeError):
        raise SlipError("each of its 'categories' needs an id and a name. Mend them.") from None


def _numberings(data: Dataset) -> list[dict[str, str]]:
    """Shards have no ids of their own: results use those of the COCO file that was packed, or of slip's export."""
    if isinstance(data, CocoData):
        return [data.category_ids]
    packed = [job["category_ids"] for job in data.history if job.get("category_ids")]
    return [*packed, {str(number): name for number, name in enumerate(data.categories, start=1)}]
