"""Parsing one COCO file, with attributes and with all that `slip data export` adds."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from slipcli.data.formats.fields import Record, is_set, keep_repeats, numbers, oriented, read_attributes, turned
from slipcli.errors import SlipError
from slipcli.files import format_version, read_json
from slipcli.structures.objects import CROWD, CUT, DIFFICULT, UNCERTAIN, Objects
from slipcli.structures.scene import Scene, id_key

OWN_KEY = "slip"  # on images, annotations and `info`: what COCO has no field for
SCENE_FIELDS = ("name", "fingerprint", "split", "offset", "whole_size", "gsd", "georeference", "stretch")


@dataclass(frozen=True)
class CocoFile:
    images: list[tuple[str, Scene]]  # with their file names
    categories: list[str]
    history: list[dict[str, Any]]


def read_coco_file(path: Path) -> CocoFile:
    content = read_json(path, object_pairs_hook=_slim)
    if not isinstance(content, dict) or not isinstance(content.get("images"), list):
        raise SlipError(f"{path} has no list of 'images', so it is not a COCO annotation file. Check the path.")
    names, parents, by_image = dict[str, str](), set(), defaultdict[str, list[Record]](list)
    used: dict[tuple[str | None, str], None] = {}  # listed class and category of each object
    images: dict[str, tuple[str, Scene]] = {}
    where, spare_ids = "'info'", count(2**31)
    try:
        history = _history(content)
        for where, category in _rows(content, "categories"):  # noqa: B007 (the handler names the record)
            if names.setdefault(id_key(category["id"]), name := _name(category["name"])) != name:
                raise ValueError(f"its id also stands for '{names[id_key(category['id'])]}'")
            parents.add(category.get("supercategory") if category.get("supercategory") != name else None)
        for where, annotation in _rows(content, "annotations"):  # noqa: B007
            listed = names.get(id_key(annotation.get("category_id")))
            by_image[id_key(annotation["image_id"])].append(record := _read_object(annotation, listed))
            used[listed, record["category"]] = None
        for where, image in _rows(content, "images"):  # noqa: B007
            if (key := id_key(image["id"])) in images:
                raise ValueError(f"its id is also that of '{images[key][0]}'")
            images[key] = _read_image(image, by_image.pop(key, []), spare_ids)
    except KeyError as error:
        raise SlipError(f"{path}, {where}: {error} is missing. Add it.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise SlipError(f"{path}, {where}: {error}. Mend that record.") from None
    if by_image:
        key, records = next(iter(by_image.items()))
        raise SlipError(f"{path}: {len(records)} annotation(s) have image_id {key}, which no image has. Add the image.")
    return CocoFile(list(images.values()), _categories(list(names.values()), parents, list(used)), history)


def _slim(pairs: list[tuple[str, Any]]) -> Record:
    """Drop masks while parsing: in a large file they take most of the memory."""
    content = keep_repeats(pairs)
    if "bbox" in content and "image_id" in content:
        content.pop("area", None)
        polygons = content.pop("segmentation", None)
        if isinstance(polygons, list) and len(polygons) == 1 and _is_slanted_quadrangle(polygons[0]):
            content.setdefault("corners", polygons[0])
        if isinstance(attributes := content.get("attributes"), dict):
            content["attributes"] = _shared_labels(attributes)
    return content


def _is_slanted_quadrangle(polygon: object) -> bool:
    return isinstance(polygon, list) and len(polygon) == 8 and polygon[0] != polygon[2] and polygon[1] != polygon[3]


class _Labels(NamedTuple):
    given: Record
    prototag: str | None
    attributes: dict[str, str]


_NO_LABELS = _Labels({}, None, {})


def _shared_labels(given: Record) -> _Labels:
    """Objects with the same attributes share one reading of them."""
    try:
        return _labels(*given.items())
    except TypeError:  # a list of values cannot be a cache's key
        return _Labels(given, *read_attributes(given))


@lru_cache(maxsize=4096)
def _labels(*pairs: tuple[str, Any]) -> _Labels:
    return _Labels(dict(pairs), *read_attributes(dict(pairs)))


def _rows(content: Record, section: str) -> Iterator[tuple[str, Any]]:
    """Each row is let go once it has been read."""
    rows = list(reversed(content.pop(section, None) or []))
    for number in range(1, len(rows) + 1):
        yield f"entry {number} of '{section}'", rows.pop()


def _name(given: object) -> str:
    if given is None or not str(given).strip():
        raise ValueError("its name is empty")
    return str(given).strip()


def _history(content: Record) -> list[dict[str, Any]]:
    own = content["info"].get(OWN_KEY, {}) if isinstance(content.get("info"), dict) else {}
    if own.get("format_version", 0) > format_version("annotations"):
        raise ValueError("it was exported by a newer slip, so upgrade or export it again")
    return list(own.get("history", []))


def _read_object(annotation: Record, listed: str | None) -> Record:
    labels = annotation.get("attributes") or _NO_LABELS
    if not isinstance(labels, _Labels):
        raise ValueError("'attributes' must be an object of the form {dimension: value}")
    given, prototag, attributes = labels
    if not (category := prototag or listed):
        raise ValueError(f"its category_id, {annotation.get('category_id')}, is not among the categories")
    x, y, width, height = numbers(annotation["bbox"], 4)
    record: Record = {"box": (x, y, x + width, y + height), "category": category}
    if attributes:
        record["attributes"] = attributes
    if degrees := given.get("rotation"):  # CVAT's oriented boxes
        record |= turned(x + width / 2, y + height / 2, width, height, math.radians(numbers([degrees], 1)[0]))
    elif "corners" in annotation:
        record["corners"] = oriented(numbers(annotation["corners"], 8))["corners"]
    if is_set(annotation.get("iscrowd")):
        record["ignore"] = CROWD
    elif is_set(annotation.get("ignore") or annotation.get("difficult") or given.get("difficult")):
        record["ignore"] = DIFFICULT
    if annotation.get("score") is not None:
        record["score"] = numbers([annotation["score"]], 1)[0]
    if own := annotation.get(OWN_KEY):
        record |= {key: own[key] for key in ("id", "origins", "evidence") if key in own}
        if "ignore" in record and own.get("ignore") in (DIFFICULT, CUT, UNCERTAIN):
            record["ignore"] = own["ignore"]
    return record


def _read_image(image: Record, records: list[Record], spare_ids: Iterator[int]) -> tuple[str, Scene]:
    file_name = str(image.get("file_name") or image["id"])
    width, height = map(round, numbers([image.get("width") or 0, image.get("height") or 0], 2))
    identifier = image["id"] if isinstance(image["id"], str) else int(image["id"])
    own = {key: value for key, value in image.get(OWN_KEY, {}).items() if key in SCENE_FIELDS}
    if image.get("gsd"):
        own["gsd"] = numbers([image["gsd"]], 1)[0]
    if "offset" in own:  # an object added to a tile must not share a number with one in another tile
        records = [{"id": next(spare_ids)} | record for record in records]
    name = own.pop("name", file_name)
    return file_name, Scene(name, identifier, width, height, Objects.from_records(records), **own)


def _categories(listed: list[str], parents: set[Any], used: list[tuple[str | None, str]]) -> list[str]:
    """Roboflow lists the project as a parent class; where ProtoTags stand in for classes, they alone count."""
    occurring = list(dict.fromkeys(category for _, category in used))
    if any(name != category for name, category in used):
        return occurring
    return [name for name in listed if name in occurring or name not in parents]
