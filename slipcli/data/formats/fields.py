"""Lines, numbers, shapes and attributes as annotation files give them."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from slipcli.errors import SlipError
from slipcli.files import read_json
from slipcli.vocabulary.names import fold

Record = dict[str, Any]  # one object, for Objects.from_records

PROTOTAG = "prototag"
MAX_COORDINATE = 1e12

# What labelling tools keep among the attributes, which says nothing about the object itself.
_BOOKKEEPING = {"occluded", "truncated", "difficult", "pose", "rotation", "trackid", "keyframe", "generated"}
_TOOL_VALUE = re.compile(r"true|false|unspecified|[-+.e\d]+", re.IGNORECASE)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank or comments, with their numbers."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SlipError(f"{path} is not UTF-8 text. Save it with that encoding.") from None
    for number, line in enumerate(text.split("\n"), start=1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def read_features(path: Path, make_object: Callable[[list[tuple[str, Any]]], Record]) -> Record:
    """A GeoJSON FeatureCollection."""
    content = read_json(path, object_pairs_hook=make_object)
    features = content.get("features") if isinstance(content, dict) else None
    if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
        raise SlipError(f"{path} has no list of 'features', so it is not a GeoJSON FeatureCollection. Check the path.")
    return dict(content)


def numbers(values: Any, *counts: int) -> list[float]:
    """Raises ValueError, with a phrase for the message, unless there are as many finite numbers as one of `counts`."""
    try:
        parsed = [] if isinstance(values, str) else list(map(float, values))
    except (TypeError, ValueError, OverflowError):
        parsed = []
    if len(parsed) not in counts or not sum(map(abs, parsed)) < MAX_COORDINATE:
        raise ValueError(f"expected {' or '.join(map(str, counts))} numbers, found {str(values)[:120]}")
    return parsed


def resolution(text: str) -> float | None:
    """Metres per pixel, which files also give as 'null', as nothing or as 0."""
    try:
        return max(numbers([text], 1)[0], 0) or None
    except ValueError:
        return None


def is_set(flag: object) -> bool:
    return bool(flag) and str(flag).strip().lower() not in ("", "0", "0.0", "false", "no")


def oriented(flat_corners: Sequence[float]) -> Record:
    """Four corners, and the upright box around them."""
    xs, ys = flat_corners[0::2], flat_corners[1::2]
    return {"box": [min(xs), min(ys), max(xs), max(ys)], "corners": list(zip(xs, ys, strict=True))}


def turned(x: float, y: float, width: float, height: float, radians: float) -> Record:
    """A rectangle turned clockwise about its centre."""
    cos, sin = math.cos(radians) / 2, math.sin(radians) / 2
    steps = [(-width, -height), (width, -height), (width, height), (-width, height)]
    return oriented([value for dx, dy in steps for value in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)])


def read_attributes(given: Mapping[str, Any]) -> tuple[str | None, dict[str, str]]:
    """The ProtoTag and the attributes. Several values of one dimension are joined by '+', which no value has."""
    prototag, attributes = None, {}
    for dimension, value in given.items():
        values = (str(item).strip() for item in (value if isinstance(value, list) else [value]) if item is not None)
        text = " + ".join(dict.fromkeys(item for item in values if item not in ("", "__undefined__")))
        if text and fold(dimension) == PROTOTAG:
            prototag = text
        elif text and not (fold(dimension) in _BOOKKEEPING and _TOOL_VALUE.fullmatch(text)):
            attributes[dimension] = text
    return prototag, attributes


def keep_repeats(pairs: list[tuple[str, Any]]) -> Record:
    """A JSON object in which a key that is repeated with text gets a list, so that no value is lost unseen."""
    content = dict(pairs)
    if len(content) < len(pairs):
        texts: dict[str, list[str]] = {}
        for key, value in pairs:
            if isinstance(value, str):
                texts.setdefault(key, []).append(value)
        content |= {key: values for key, values in texts.items() if len(set(values)) > 1}
    return content
