"""Pascal VOC XML, as DIOR and MAR20 use it, with upright boxes, oriented ones, or a folder of each."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from slipcli.data.formats.fields import Record
from slipcli.data.formats.labels import read_labels
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.marks import OWN_KEY, restored
from slipcli.data.formats.paired import Annotation, files_like, files_with_images, read_paired
from slipcli.data.formats.shapes import STATES_ANGLE, oriented, outlined, rotated, turned
from slipcli.data.formats.source import Source
from slipcli.data.formats.xml_file import read_objects, read_xml, stated_size, text, values
from slipcli.vocabulary.names import fold

_OPENING = r"(?si)\A(?!.*<objects[\s/>]).*<annotation[\s>]"  # FAIR1M has the same root, but <objects>
_OWN_TAGS = ("name", "difficult", "type", "angle")
_PLACES = ("left_top", "right_top", "right_bottom", "left_bottom")
_CORNERS = [f"robndbox/{axis}_{place}" for place in _PLACES for axis in "xy"]


def recognise(layout: Layout) -> bool:
    return bool(files_like(layout, ".xml", _OPENING))


def read(layout: Layout) -> Source:
    files = files_like(layout, ".xml", _OPENING) or files_with_images(layout, ".xml")
    by_place = {(path.parent.parent, fold(path.parent.name), path.name): path for path in files}
    twins = {
        path: twin
        for (root, folder, name), path in by_place.items()
        if folder == "horizontalboundingboxes" and (twin := by_place.get((root, "orientedboundingboxes", name)))
    }

    def parse(path: Path) -> Annotation:
        annotation = _parse(path)
        if path in twins:
            _add_corners(annotation.records, _parse(twins[path]).records)
        return annotation

    return read_paired(layout, sorted(set(files) - set(twins.values())), parse)


def _parse(path: Path) -> Annotation:
    root = read_xml(path, "annotation")
    records = read_objects(path, root.findall("object"), _read_object)
    return Annotation(records, stated_size(root, "size/width", "size/height"), image_name=text(root, "filename"))


def _read_object(element: Element) -> Record:
    given = {text(pair, "name"): text(pair, "value") for pair in element.findall("attributes/attribute")}  # CVAT's
    others = {child.tag: child.text for child in element if not len(child) and child.tag not in _OWN_TAGS}
    record: Record = {"category": text(element, "name")} | read_labels(given, others) | _read_corners(element)
    if "box" not in record or element.find("bndbox") is not None:
        box = values(element, *(f"bndbox/{tag}" for tag in ("xmin", "ymin", "xmax", "ymax")))
        record |= rotated(box, 0 if "corners" in record else record.get("rotation", 0))
    return restored(record, record.get(OWN_KEY))


def _read_corners(element: Element) -> Record:
    if element.find("robndbox/cx") is not None:  # roLabelImg's
        return turned(*values(element, *(f"robndbox/{tag}" for tag in ("cx", "cy", "w", "h", "angle"))))
    if element.find("robndbox") is not None:
        return oriented(values(element, *_CORNERS)) | {STATES_ANGLE: True}
    if element.find("polygon/x1") is not None:  # Roboflow's
        points = range(1, len(element.findall("polygon/*")) // 2 + 1)
        return outlined(values(element, *(f"polygon/{axis}{number}" for number in points for axis in "xy")))
    return {}


def _add_corners(upright: list[Record], slanted: list[Record]) -> None:
    """The two folders list their objects in any order, so pair those whose centres are each other's nearest."""
    slanted = [record for record in slanted if "corners" in record]
    if not upright or not slanted:
        return
    ours, theirs = (np.reshape([record["box"] for record in records], (-1, 2, 2)) for records in (upright, slanted))
    distances = np.linalg.norm(ours.mean(axis=1)[:, None] - theirs.mean(axis=1), axis=2)
    for row, nearest in enumerate(distances.argmin(axis=1)):
        is_close = distances[row, nearest] < np.ptp(ours[row], axis=0).max() / 2
        is_alike = fold(upright[row]["category"]) == fold(slanted[nearest]["category"])
        if is_close and is_alike and distances[:, nearest].argmin() == row:
            upright[row] |= {"corners": slanted[nearest]["corners"], STATES_ANGLE: True}
