"""CVAT for images 1.1, with the label definitions that CVAT needs to keep the attributes."""

import json
import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from slipcli.data.formats.export.job import ExportJob, Save
from slipcli.data.formats.fields import Record
from slipcli.data.formats.labels import FLAGS, UNDEFINED
from slipcli.data.formats.marks import OWN_KEY, SAME_PLACE, extent, lost_geometry, mark_labels, mark_shape
from slipcli.data.formats.shapes import is_upright, rotated
from slipcli.structures.objects import DECIMALS
from slipcli.structures.scene import Scene

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_cvat(job: ExportJob, path: Path, save: Save) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n')
        file.write(_text(_meta(label_definitions(job), len(job.data))))
        for number, (image_path, scene) in enumerate(job.scenes(save)):
            file.write(_text(_image(job, number, image_path, scene)))
        file.write("</annotations>\n")


def label_definitions(job: ExportJob) -> list[Record]:
    """As CVAT's raw label editor takes them. Every choice starts as unknown, so that a new box claims nothing."""

    def attribute(name: str, choices: list[str] | None) -> Record:
        values = [UNDEFINED, *choices] if choices else [""]
        kind = "select" if choices else "text"
        return {"name": name, "input_type": kind, "mutable": False, "values": values, "default_value": values[0]}

    own = [attribute("ignore", list(FLAGS)), attribute(OWN_KEY, None)]
    return [
        {"name": category, "type": "any", "attributes": [*(attribute(*pair) for pair in dimensions.items()), *own]}
        for category, dimensions in job.labels.dimensions.items()
    ]


def _meta(definitions: list[Record], size: int) -> Element:
    meta = Element("meta")
    task = _with_texts(SubElement(meta, "task"), {"size": size, "mode": "annotation"})
    labels = SubElement(task, "labels")
    for definition in definitions:
        label = _with_texts(SubElement(labels, "label"), {"name": definition["name"], "type": definition["type"]})
        attributes = SubElement(label, "attributes")
        for attribute in definition["attributes"]:
            _with_texts(SubElement(attributes, "attribute"), attribute | {"values": "\n".join(attribute["values"])})
    return meta


def _image(job: ExportJob, number: int, path: str, scene: Scene) -> Element:
    about = {"id": number, "name": path.removeprefix("images/"), "width": scene.width, "height": scene.height}
    image, identities = Element("image", {name: str(value) for name, value in about.items()}), []
    for record in scene.objects.records():
        tag, place, drawn = _shape(record)
        mark = mark_labels(record) | mark_shape(record, drawn, **lost_geometry(record, drawn))
        about = {"label": record["category"], "source": "auto" if "score" in record else "manual", "occluded": "0"}
        shape = SubElement(image, tag, about | place | {"z_order": "0"})  # type: ignore[arg-type]
        fields = record.get("attributes", {}) | {"ignore": record.get("ignore"), OWN_KEY: mark and json.dumps(mark)}
        for name, value in fields.items():
            if value:
                SubElement(shape, "attribute", name=name).text = value
        identities.append({"id": record["id"], "category": record["category"], "drawn": drawn})
    if scene.offset:
        job.files[path]["marks"] = identities
    job.annotations += len(scene.objects)
    return image


def _shape(record: Record) -> tuple[str, dict[str, str], list[float]]:
    """The tag, its coordinates, and their extent. A slanted rectangle is a rotated box, which is easier to edit."""
    if "corners" not in record:
        return "box", _box(record["box"]), record["box"]
    corners = np.array(record["corners"])
    centre, (across, down) = corners.mean(axis=0), corners[1:3] - corners[:2]
    reach = np.array([np.hypot(*across), np.hypot(*down)]) / 2
    box, degrees = [*centre - reach, *centre + reach], math.degrees(math.atan2(across[1], across[0])) % 360
    turned = rotated(box, degrees)
    if not is_upright(corners[None])[0] and np.abs(turned.get("corners", np.inf) - corners).max() < SAME_PLACE / 100:
        return "box", _box(box) | {"rotation": f"{degrees:.6f}"}, extent(record)
    return "polygon", {"points": ";".join(f"{x},{y}" for x, y in corners.tolist())}, extent(record)


def _box(box: list[float]) -> dict[str, str]:
    return {name: f"{side:.{DECIMALS + 1}f}" for name, side in zip(("xtl", "ytl", "xbr", "ybr"), box, strict=True)}


def _with_texts(element: Element, texts: Record) -> Element:
    for tag, value in texts.items():
        SubElement(element, tag).text = str(value)
    return element


def _text(element: Element) -> str:
    indent(element)
    return _NOT_XML.sub("\ufffd", tostring(element, "unicode")) + "\n"
