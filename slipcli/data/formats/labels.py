"""What an annotation says of an object besides its shape."""

import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from slipcli.data.formats.fields import Record, is_set
from slipcli.data.formats.marks import OWN_KEY
from slipcli.structures.objects import CROWD, CUT, DIFFICULT, UNCERTAIN
from slipcli.vocabulary.names import fold

Pairs = tuple[tuple[str, Any], ...]

# In place of an origin, until `Naming` has seen it: the field is an attribute only if the dictionary says so.
LOOSE = "loose"
UNDEFINED = "__undefined__"  # CVAT's empty choice
FLAGS = (DIFFICULT, CROWD, UNCERTAIN, CUT, *(f"{CUT} {flag}" for flag in (DIFFICULT, CROWD, UNCERTAIN)))

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_BOOKKEEPING = {"occluded", "truncated", "pose", "trackid", "keyframe", "generated", "outside", "zorder"}
_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks", "description", "text"}
_TOOL_VALUE = re.compile(r"true|false|unspecified|[-+.e\d]+", re.IGNORECASE)
_MEASURE = re.compile(r"true|false|[-+]?\d*\.\d+", re.IGNORECASE)


def read_labels(attributes: Mapping[str, Any], others: Mapping[str, Any] = _NOTHING) -> Record:
    """Part of a record, from the fields that a file lists as attributes and from its other fields.

    Besides a record's own keys it may have `rotation` in degrees, and slip's mark under OWN_KEY. Objects with
    the same fields share one result, which is not to be changed.
    """
    pairs = tuple(attributes.items()), tuple(others.items())
    try:
        return _read(*pairs)
    except TypeError:  # a list of values cannot be a cache's key
        return _read.__wrapped__(*pairs)


@lru_cache(maxsize=4096)
def _read(attributes: Pairs, others: Pairs) -> Record:
    record: Record = {}
    for fields, is_loose in ((others, True), (attributes, False)):
        for name, value in fields:
            text = as_text(value)
            if not text or _read_meaning(record, fold(name), text):
                continue
            record.setdefault("attributes", {})[name] = text
            is_tools = fold(name) in _BOOKKEEPING and _TOOL_VALUE.fullmatch(text)
            if is_loose or is_tools or fold(name) in _REMARKS or _MEASURE.fullmatch(text):
                record.setdefault("origins", {})[name] = LOOSE
    return record


def as_text(value: object) -> str:
    """Empty if nothing is said. Several values of one field are joined by '+', which no value of a dictionary has."""
    if isinstance(value, str):
        return "" if value == UNDEFINED else value.strip()
    if isinstance(value, list):
        return " + ".join(dict.fromkeys(filter(None, map(as_text, value))))
    if isinstance(value, dict):
        return json.dumps(value, default=str) if value else ""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def _read_meaning(record: Record, name: str, text: str) -> bool:
    """Whether the field has a meaning of its own, which is then noted in the record."""
    if name == "prototag":
        record["category"] = text
    elif name == OWN_KEY and text.startswith("{"):
        record[OWN_KEY] = text
    elif name == "ignore" and text in FLAGS:
        record["ignore"] = text
    elif not _TOOL_VALUE.fullmatch(text):
        return False
    elif name in ("difficult", "ignore"):
        if is_set(text):
            record.setdefault("ignore", DIFFICULT)
    elif name in ("rotation", "score") and (number := _finite(text)) is not None:
        record[name] = number
    else:
        return name in _BOOKKEEPING and (not is_set(text) or text.lower() == "unspecified")
    return True


def _finite(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
