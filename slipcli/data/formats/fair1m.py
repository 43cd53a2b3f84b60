"""FAIR1M: XML with a closed ring of points for each object."""

from pathlib import Path
from xml.etree.ElementTree import Element

from slipcli.data.formats.fields import Record, numbers
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.paired import Annotation, files_like, files_with_images, read_paired
from slipcli.data.formats.shapes import oriented
from slipcli.data.formats.source import Source
from slipcli.data.formats.xml_file import read_objects, read_xml, stated_size, text

_OPENING = r"(?si)<annotation[\s>].*<objects[\s/>]"


def recognise(layout: Layout) -> bool:
    return bool(files_like(layout, ".xml", _OPENING))


def read(layout: Layout) -> Source:
    return read_paired(layout, files_like(layout, ".xml", _OPENING) or files_with_images(layout, ".xml"), _parse)


def _parse(path: Path) -> Annotation:
    root = read_xml(path, "annotation")
    records = read_objects(path, root.iter("object"), _read_object)
    return Annotation(records, stated_size(root, "size/width", "size/height"), image_name=text(root, "source/filename"))


def _read_object(element: Element) -> Record:
    ring = numbers(
        [value for point in element.iterfind("points/point") for value in text(point, ".").split(",")], 8, 10
    )
    return oriented(ring[:8]) | {"category": text(element, "possibleresult/name")}
