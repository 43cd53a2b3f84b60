"""CVAT's own XML, "CVAT for images 1.1": one file for all images, with attributes."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from slipcli.data.formats.fields import Record, base_name, numbers, reading
from slipcli.data.formats.labels import read_labels
from slipcli.data.formats.layout import Layout, head
from slipcli.data.formats.marks import OWN_KEY, restored
from slipcli.data.formats.masks import run_outline
from slipcli.data.formats.shapes import outlined, rotated, states_angles
from slipcli.data.formats.source import NO_AREA, Entry, Source
from slipcli.data.formats.xml_file import stream_xml, text
from slipcli.errors import SlipError
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene

_OPENING = r"<annotations[\s>]"


def recognise(layout: Layout) -> bool:
    return bool(_files(layout))


def read(layout: Layout) -> Source:
    source = Source([], exact_sizes=True, exif="upright")
    for path in _files(layout) or layout.files(".xml"):
        first, names = len(source.entries), []
        for element in stream_xml(path, "annotations"):
            if element.tag == "meta":
                labels = element.iterfind(".//labels/label")
                source.categories += [text(label, "name") for label in labels if text(label, "type") != "tag"]
            elif element.tag == "track":
                raise SlipError(f"{path} has tracks, as CVAT writes for video. Export it as 'CVAT for images 1.1'.")
            elif element.tag == "image":
                names.append(element.get("name", ""))
                source.entries.append(_read_image(element, path, layout, source))
        _find_images(source.entries, first, path, layout, Counter(map(base_name, names)))
    source.leave_out_misread()
    return source


def _files(layout: Layout) -> list[Path]:
    files = layout.files(".xml")
    # Among thousands of files that are named like their images, CVAT's one is not.
    return [path for path in files if (len(files) == 1 or not layout.namesakes(path.stem)) and head(path, _OPENING)]


def _find_images(entries: list[Entry], first: int, path: Path, layout: Layout, base_names: Counter[str]) -> None:
    """A project's export has its images in `images/<subset>/`."""
    for row in range(first, len(entries)):
        scene = entries[row].scene
        folders = layout.image_folders(path, *filter(None, [scene.split]))
        image = layout.find_image(folders, scene.name, is_unique=base_names[base_name(scene.name)] == 1)
        entries[row] = entries[row].with_image(image)


def _read_image(image: Element, path: Path, layout: Layout, source: Source) -> Entry:
    name, records, unread = image.get("name", ""), [], 0
    for number, shape in enumerate(image, start=1):
        with reading(path, f"image '{name}', shape {number}"):
            if shape.tag == "tag":
                source.tally.passed_over[f"image tag {shape.get('label')}"] += 1
            elif place := _read_shape(shape):
                records.append(_read_object(shape, place, source))
            else:
                unread += 1
    source.tally.dropped[NO_AREA] += unread
    with reading(path, f"image '{name}'"):
        width, height = map(round, numbers([image.get("width", 0), image.get("height", 0)], 2))
        subset = image.get("subset", "default")
        split = layout.split_of(path) if subset in ("default", "") else subset
        scene = Scene(image.attrib["name"], "", width, height, Objects.from_records(records), split=split)
    return Entry(scene, None, path, states_angles=states_angles(records), has_unread=bool(unread))


def _read_object(shape: Element, place: Record, source: Source) -> Record:
    given = {field.get("name", ""): field.text for field in shape.iterfind("attribute")}
    others = {name: shape.get(name) for name in ("occluded", "score")}
    record = {"category": shape.attrib["label"].strip()} | read_labels(given, others) | place
    if not record["category"]:
        raise ValueError("its label is empty")
    if shape.get("source") == "auto" and OWN_KEY not in record and "score" not in record:
        source.tally.notes["shapes from CVAT's automatic annotation, taken as people's"] += 1
    return restored(record, record.get(OWN_KEY))


def _read_shape(shape: Element) -> Record | None:
    """None for points, lines, skeletons and cuboids."""

    def values(*names: str) -> list[float]:
        return numbers([shape.attrib[name] for name in names], len(names))

    (degrees,) = numbers([shape.get("rotation", 0)], 1)
    if shape.tag == "box":
        return rotated(values("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        reach_x, reach_y = np.hypot(across * cos, down * sin), np.hypot(across * sin, down * cos)
        box = [x - reach_x, y - reach_y, x + reach_x, y + reach_y]
        return rotated([x - across, y - down, x + across, y + down], degrees) | {"box": box}
    if shape.tag == "polygon":
        return outlined(shape.attrib["points"].replace(";", ",").strip(", ").split(","))
    if shape.tag == "mask":
        left, top, width = values("left", "top", "width")
        return outlined(run_outline(list(map(int, shape.attrib["rle"].split(","))), int(width)) + np.array([left, top]))
    return None
