"""labelme and X-AnyLabeling: a JSON file of shapes for each image."""

import base64
import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import PngImagePlugin

from slipcli.data.formats.fields import Record, keep_repeats, numbers, reading
from slipcli.data.formats.labels import as_text, read_labels
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.masks import pixel_corners
from slipcli.data.formats.paired import Annotation, files_like, files_with_images, read_paired
from slipcli.data.formats.shapes import STATES_ANGLE, as_points, outlined
from slipcli.data.formats.source import Source
from slipcli.errors import SlipError
from slipcli.files import read_json
from slipcli.structures.boxes import Floats

MAX_BYTES = 256_000_000  # a file may hold its image too
MAX_MASK_PIXELS = 50_000_000

_OPENING = r'"shapes"\s*:\s*\[|"imagePath"\s*:'
_OWN_FIELDS = {"label", "points", "shape_type", "group_id", "flags", "attributes", "mask", "direction"}
_OUTLINES = ("polygon", "mask")
_TURNED = ("rotation", "oriented_rectangle", "quadrilateral")
_WITHOUT_BOX = ("point", "points", "line", "linestrip", "cuboid")


def recognise(layout: Layout) -> bool:
    return bool(files_like(layout, ".json", _OPENING))


def read(layout: Layout) -> Source:
    source = read_paired(layout, files_like(layout, ".json", _OPENING) or files_with_images(layout, ".json"), _parse)
    return replace(source, exact_sizes=True, exif="upright")


def _parse(path: Path) -> Annotation:
    if path.stat().st_size > MAX_BYTES:
        raise SlipError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for labelme. Save it without its image.")
    content = read_json(path, object_pairs_hook=keep_repeats)
    with reading(path, "top level"):
        shapes = list(content["shapes"])
        width, height = map(round, numbers([content.get("imageWidth") or 0, content.get("imageHeight") or 0], 2))
    parts: dict[object, list[Floats]] = {}  # polygons of one label and group are one object
    records: dict[object, Record] = {}
    for number, shape in enumerate(shapes, start=1):
        with reading(path, f"shape {number}"):
            kind, group = as_text(shape.get("shape_type")).lower() or "polygon", shape.get("group_id")
            key: object = (shape["label"], group) if kind in _OUTLINES and group is not None else number
            if kind in _OUTLINES:
                parts.setdefault(key, []).append(_mask_points(shape) if kind == "mask" else _points(shape))
                records[key] = _labels(shape) | records.get(key, {})
            elif place := _read_shape(kind, _points(shape)):
                records[key] = _labels(shape) | place
    for key, members in parts.items():
        records[key] |= outlined(np.concatenate(members))
    unread = len(shapes) - len(records) - sum(len(members) - 1 for members in parts.values())
    return Annotation(list(records.values()), (width, height), None, as_text(content.get("imagePath")), unread)


def _labels(shape: Record) -> Record:
    if not (category := as_text(shape["label"])):
        raise ValueError("its label is empty")
    others = {name: value for name, value in shape.items() if name not in _OWN_FIELDS} | (shape.get("flags") or {})
    return {"category": category} | read_labels(shape.get("attributes") or {}, others)


def _points(shape: Record) -> Floats:
    return as_points(shape["points"])


def _read_shape(kind: str, points: Floats) -> Record | None:
    """None for points and lines. X-AnyLabeling gives a rectangle's four corners, and labelme any two opposite ones."""
    if kind == "rectangle":
        return {"box": [*points.min(axis=0), *points.max(axis=0)]}
    if kind == "circle":
        radius = math.dist(points[0], points[1])
        return {"box": [*points[0] - radius, *points[0] + radius]}
    if kind in _TURNED:
        return outlined(points) | {STATES_ANGLE: True}
    if kind not in _WITHOUT_BOX:
        raise ValueError(f"its shape_type, '{kind[:40]}', is not one of labelme's")
    return None


def _mask_points(shape: Record) -> Floats:
    """The mask is a PNG of the box whose first pixel is the first point."""
    try:
        with PngImagePlugin.PngImageFile(io.BytesIO(base64.b64decode(shape["mask"]))) as picture:
            if picture.width * picture.height > MAX_MASK_PIXELS:
                raise ValueError(f"its mask has more than {MAX_MASK_PIXELS:,} pixels")
            mask = np.asarray(picture.convert("L")) > 0
    except (OSError, SyntaxError):
        raise ValueError("its mask is not a PNG") from None
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        raise ValueError("its mask is empty")
    columns = np.concatenate([mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)])
    return np.asarray(pixel_corners(np.column_stack([columns, np.tile(rows, 2)])) + _points(shape).min(axis=0))
