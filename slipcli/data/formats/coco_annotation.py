"""One annotation of a COCO file."""

import math
from typing import Any, NamedTuple

import numpy as np

from slipcli.data.formats.fields import MALFORMED, Record, is_set, keep_repeats, numbers
from slipcli.data.formats.labels import FLAGS, read_labels
from slipcli.data.formats.marks import OWN_KEY, restored
from slipcli.data.formats.masks import coco_mask_outline
from slipcli.data.formats.shapes import STATES_ANGLE, as_points, oriented, outlined, rotated, turned
from slipcli.structures.objects import CROWD

_OWN_FIELDS = frozenset({"id", "image_id", "category_id", "bbox", "bbox_mode", "iscrowd", "corners", OWN_KEY})
_BOX_MODES = {"0": "xyxy", "1": "xywh", "4": "xywha"}  # detectron2's numbers


class _Read(NamedTuple):
    """What was made of an annotation's bulky fields while the file was parsed."""

    labels: Record | None  # None if 'attributes' has the wrong form
    outline: Record


def slim(pairs: list[tuple[str, Any]]) -> Record:
    """A hook that reads masks and attributes while parsing: in a large file they would take most of the memory."""
    content = keep_repeats(pairs)
    if "image_id" not in content or not ("bbox" in content or "segmentation" in content):
        return content
    content.pop("area", None)
    attributes, segmentation = content.pop("attributes", None) or {}, content.pop("segmentation", None)
    try:
        outline = _outline(segmentation) if segmentation else {}
    except MALFORMED:
        outline, content["segmentation"] = {}, "malformed"  # and so counted as a field that was passed over
    others = {} if content.keys() <= _OWN_FIELDS else _pop_other_fields(content)
    content["attributes"] = _Read(read_labels(attributes, others) if isinstance(attributes, dict) else None, outline)
    return content


def read_annotation(annotation: Record, listed: str | None) -> Record:
    """`listed` is the class that its category_id stands for."""
    if not isinstance(read := annotation.get("attributes"), _Read):
        raise KeyError("bbox" if "image_id" in annotation else "image_id")
    if read.labels is None:
        raise ValueError("'attributes' must be an object of the form {dimension: value}")
    record: Record = {"category": listed} | read.labels
    if not record["category"]:
        raise ValueError(f"its category_id, {annotation.get('category_id')}, is not among the categories")
    record |= _shape(annotation, read.outline, record.get("rotation", 0))
    if is_set(annotation.get("iscrowd")):
        record["ignore"] = CROWD
    if own := annotation.get(OWN_KEY):
        record |= {key: own[key] for key in ("id", "evidence") if key in own}
        if "ignore" in record and own.get("ignore") in FLAGS:
            record["ignore"] = own["ignore"]
    return restored(record, own or record.get(OWN_KEY))


def _shape(annotation: Record, outline: Record, degrees: float) -> Record:
    if outline and not annotation.get("bbox"):
        return outline
    typed_mode = str(annotation.get("bbox_mode", "xywh"))
    mode = _BOX_MODES.get(typed_mode, typed_mode.lower().removeprefix("boxmode.").removesuffix("_abs"))
    if mode not in _BOX_MODES.values():
        raise ValueError(f"its bbox_mode, {typed_mode}, is not XYWH_ABS, XYXY_ABS or XYWHA_ABS")
    if mode == "xywha":
        x, y, width, height, counter_clockwise = numbers(annotation["bbox"], 5)
        return turned(x, y, width, height, -math.radians(counter_clockwise))
    x, y, third, fourth = given = numbers(annotation["bbox"], 4)
    box = (x, y, x + third, y + fourth)
    if mode == "xyxy" or (outline and _is_near(given, outline["box"]) and not _is_near(box, outline["box"])):
        box = (x, y, third, fourth)
    if degrees:
        return rotated(box, degrees)
    if "corners" in annotation:
        return oriented(as_four_corners(annotation["corners"])) | {"box": box, STATES_ANGLE: True}
    return {"box": box} if is_set(annotation.get("iscrowd")) else outline | {"box": box}


def as_four_corners(given: Any) -> list[float]:
    """Eight numbers, from those or from four points."""
    return numbers(as_points(given).ravel().tolist(), 8)


def _is_near(box: Any, other: Any) -> bool:
    return all(abs(one - two) <= 1 for one, two in zip(box, other, strict=True))


def _outline(segmentation: Any) -> Record:
    if isinstance(segmentation, dict):
        return outlined(coco_mask_outline(segmentation))
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    parts = [as_points(polygon) for polygon in polygons if polygon]
    return outlined(np.concatenate(parts)) if parts else {}


def _pop_other_fields(content: Record) -> Record:
    """Those under a field such as `extra` count as the annotation's own."""
    others: Record = {}
    for name in [name for name in content if name not in _OWN_FIELDS]:
        value = content.pop(name)
        others |= value if isinstance(value, dict) else {name: value}
    return others
