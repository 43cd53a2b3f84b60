"""Marks, which tell after a trip through another tool what a machine made and whether a person has changed it."""

import json
from collections.abc import Sequence

import numpy as np

from slipcli.data.formats.fields import Record, numbers
from slipcli.structures.objects import ANNOTATION, DECIMALS, UNCERTAIN
from slipcli.vocabulary.names import fold

OWN_KEY = "slip"  # the field or attribute in which an export keeps what its form has no place for
SAME_PLACE = 0.1  # pixels; tools round what they store


def mark_labels(record: Record) -> Record:
    """The origins of the attributes that are not plain annotations, with the values that they hold for."""
    origins = {name: origin for name, origin in record.get("origins", {}).items() if origin != ANNOTATION}
    return {"origins": origins, "values": {name: record["attributes"][name] for name in origins}} if origins else {}


def mark_shape(record: Record, drawn: Sequence[float], **exact: object) -> Record:
    """A detector's score, and any `exact` fields, for as long as the object keeps its class and the extent `drawn`."""
    kept = {key: record[key] for key in ("score",) if key in record} | exact
    if kept and record.get("ignore"):
        kept["ignore"] = record["ignore"]
    return kept | {"category": record["category"], "drawn": list(drawn)} if kept else {}


def lost_geometry(record: Record, drawn: Sequence[float]) -> Record:
    """The box and corners of an oriented object, if the shape that stands for it, of extent `drawn`, loses them."""
    if "corners" not in record:
        return {}
    error = np.abs(np.subtract([record["box"], extent(record)], drawn)).max()
    return {"box": record["box"], "corners": record["corners"]} if error > 10**-DECIMALS else {}


def extent(record: Record) -> list[float]:
    """Of the shape as it was drawn."""
    if "corners" not in record:
        return list(record["box"])
    corners = np.asarray(record["corners"])
    return [*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()]


def category_key(record: Record) -> str:
    """The same for a category and for a class that is named like a prompt of it."""
    return fold(record["category"].partition("+")[0])


def restored(record: Record, mark: Record | str | None, tolerance: float = SAME_PLACE) -> Record:
    """With what the mark says of all that is unchanged. What was changed is a person's."""
    if not mark:
        return record
    try:
        content: Record = json.loads(mark) if isinstance(mark, str) else mark
        return _with_shape(_with_origins(record, content), content, tolerance)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise ValueError(f"its '{OWN_KEY}' field is not as slip wrote it, so restore or empty that field") from None


def _with_origins(record: Record, mark: Record) -> Record:
    labels, values = record.get("attributes", {}), mark.get("values", {})
    changed = {name for name, value in values.items() if fold(labels.get(name, value)) != fold(value)}
    kept = {name: str(origin) for name, origin in mark.get("origins", {}).items() if name not in changed}
    return record | {"origins": record.get("origins", {}) | kept}


def _with_shape(record: Record, mark: Record, tolerance: float) -> Record:
    if "drawn" not in mark:
        return record
    is_in_place = np.abs(np.subtract(extent(record), numbers(mark["drawn"], 4))).max() <= tolerance
    is_same_class = category_key(record) == category_key(mark)
    is_accepted = mark.get("ignore") == UNCERTAIN and record.get("ignore") != UNCERTAIN
    if not is_in_place or not is_same_class or is_accepted:
        settled = {"score", "ignore"} if record.get("ignore") == UNCERTAIN else {"score"}
        return {key: value for key, value in record.items() if key not in settled}
    exact: Record = {"score": numbers([mark["score"]], 1)[0]} if "score" in mark else {}
    if "box" in mark:
        exact |= {"box": numbers(mark["box"], 4), "corners": numbers(np.ravel(mark["corners"]), 8)}
        exact["corners"] = np.reshape(exact["corners"], (4, 2))
    return record | exact
