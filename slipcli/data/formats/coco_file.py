"""Parsing one COCO file, with attributes and with all that `slip data export` adds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from slipcli.data.formats.coco_annotation import read_annotation, slim
from slipcli.data.formats.fields import MALFORMED, Record, malformed, numbers
from slipcli.data.formats.marks import OWN_KEY
from slipcli.data.formats.provenance import FIRST_SPARE_ID, Provenance, scene_fields
from slipcli.data.formats.shapes import states_angles
from slipcli.errors import SlipError
from slipcli.files import read_json
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene, id_key


class CocoImage(NamedTuple):
    file_name: str
    scene: Scene
    states_angles: bool


@dataclass(frozen=True)
class CocoFile:
    images: list[CocoImage]
    categories: list[str]
    class_ids: dict[str, str]
    provenance: Provenance
    is_annotated: bool  # unlike the list of a test split's images


def read_coco_file(path: Path) -> CocoFile:
    content = read_json(path, object_pairs_hook=slim)
    if not isinstance(content, dict) or not isinstance(content.get("images"), list):
        raise SlipError(f"{path} has no list of 'images', so it is not a COCO annotation file. Check the path.")
    is_annotated = "annotations" in content
    if not is_annotated and (other := _misplaced_objects(content)):
        raise SlipError(f"{path} has its objects under '{other}', and COCO has them under 'annotations'. Move them.")
    names, parents, by_image = dict[str, str](), set(), defaultdict[str, list[Record]](list)
    used: dict[tuple[str | None, str], None] = {}  # listed class and category of each object
    images: dict[str, CocoImage] = {}
    where, spare_ids = "'info'", count(FIRST_SPARE_ID)
    try:
        info = content.get("info")
        provenance = Provenance.from_json(info.get(OWN_KEY, {}) if isinstance(info, dict) else {})
        for where, category in _rows(content, "categories"):  # noqa: B007 (the handler names the record)
            if names.setdefault(id_key(category["id"]), name := _name(category["name"])) != name:
                raise ValueError(f"its id also stands for '{names[id_key(category['id'])]}'")
            parents.add(category.get("supercategory") if category.get("supercategory") != name else None)
        for where, annotation in _rows(content, "annotations"):  # noqa: B007
            listed = names.get(id_key(annotation.get("category_id")))
            by_image[id_key(annotation["image_id"])].append(record := read_annotation(annotation, listed))
            used[listed, record["category"]] = None
        _refuse_fractions(path, by_image)
        for where, image in _rows(content, "images"):  # noqa: B007
            if (key := id_key(image["id"])) in images:
                raise ValueError(f"its id is also that of '{images[key].file_name}'")
            images[key] = _read_image(image, by_image.pop(key, []), spare_ids)
    except MALFORMED as error:
        raise malformed(path, where, error) from None
    if by_image:
        key, records = next(iter(by_image.items()))
        raise SlipError(f"{path}: {len(records)} annotation(s) have image_id {key}, which no image has. Add the image.")
    categories, stand_ins = _categories(list(names.values()), parents, list(used)), dict(used.keys())
    class_ids = {key: stand_ins.get(name, name) for key, name in names.items()}
    return CocoFile(list(images.values()), categories, class_ids, provenance, is_annotated)


def _misplaced_objects(content: Record) -> str | None:
    """The key of a list of boxes, at the top or within the images."""
    images = [image for image in content["images"] if isinstance(image, dict)]
    for holder in [content, *images]:
        for key, rows in holder.items():
            if isinstance(rows, list) and rows and isinstance(rows[0], dict) and "bbox" in rows[0]:
                return key if holder is content else f"images/{key}"
    return None


def _refuse_fractions(path: Path, by_image: dict[str, list[Record]]) -> None:
    boxes = [records[0]["box"] for records in by_image.values()]
    is_tiny = all(0 <= side <= 1 for records in by_image.values() for record in records for side in record["box"])
    if is_tiny and any(0 < box[2] - box[0] < 1 for box in boxes):
        raise SlipError(f"The boxes of {path} are fractions of their images, and COCO has pixels. Scale them.")


def _rows(content: Record, section: str) -> Iterator[tuple[str, Any]]:
    """Each row is let go once it has been read."""
    rows = list(reversed(content.pop(section, None) or []))
    for number in range(1, len(rows) + 1):
        yield f"entry {number} of '{section}'", rows.pop()


def _name(given: object) -> str:
    if given is None or not str(given).strip():
        raise ValueError("its name is empty")
    return str(given).strip()


def _read_image(image: Record, records: list[Record], spare_ids: Iterator[int]) -> CocoImage:
    file_name = str(image.get("file_name") or image["id"])
    width, height = map(round, numbers([image.get("width") or 0, image.get("height") or 0], 2))
    identifier = image["id"] if isinstance(image["id"], str) else int(image["id"])
    own = scene_fields(image.get(OWN_KEY, {}))
    if image.get("gsd"):
        own["gsd"] = numbers([image["gsd"]], 1)[0]
    if "offset" in own:  # an object added to a tile must not share a number with one in another tile
        records = [{"id": next(spare_ids)} | record for record in records]
    scene = Scene(own.pop("name", file_name), identifier, width, height, Objects.from_records(records), **own)
    return CocoImage(file_name, scene, states_angles(records))


def _categories(listed: list[str], parents: set[Any], used: list[tuple[str | None, str]]) -> list[str]:
    """Roboflow lists the project as a parent class; where ProtoTags stand in for classes, they alone count."""
    occurring = list(dict.fromkeys(category for _, category in used))
    if any(name != category for name, category in used):
        return occurring
    return [name for name in listed if name in occurring or name not in parents]
