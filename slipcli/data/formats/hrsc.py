"""HRSC2016: XML with numbered classes."""

from pathlib import Path
from xml.etree.ElementTree import Element

from slipcli.data.formats.fields import Record, resolution
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.paired import Annotation, files_like, files_with_images, read_paired
from slipcli.data.formats.shapes import turned
from slipcli.data.formats.source import Source
from slipcli.data.formats.xml_file import read_objects, read_xml, stated_size, text, values

_OPENING = r"(?i)<HRSC_Image[\s>]"
_FIRST_ID = 100_000_000

# Ids 19 and 28 are named only by their shape, so they keep their number, as does any id not here.
CLASSES = {
    1: "ship", 2: "aircraft carrier", 3: "warcraft", 4: "merchant ship", 5: "Nimitz", 6: "Enterprise",
    7: "Arleigh Burke", 8: "Whidbey Island", 9: "Perry", 10: "San Antonio", 11: "Ticonderoga", 12: "Kitty Hawk",
    13: "Kuznetsov", 14: "Abukuma", 15: "Austin", 16: "Tarawa", 17: "Blue Ridge", 18: "container", 20: "car carrier",
    22: "hovercraft", 24: "yacht", 25: "container ship", 26: "cruise", 27: "submarine", 29: "medical",
    30: "car carrier", 31: "Ford", 32: "Midway", 33: "Invincible",
}  # fmt: skip


def recognise(layout: Layout) -> bool:
    return bool(files_like(layout, ".xml", _OPENING))


def read(layout: Layout) -> Source:
    files = files_like(layout, ".xml", _OPENING) or files_with_images(layout, ".xml")
    # The release has each file twice: under Train or Test, and under FullDataSet.
    in_splits = {path.name for path in files if layout.split_of(path)}
    return read_paired(layout, [path for path in files if layout.split_of(path) or path.name not in in_splits], _parse)


def _parse(path: Path) -> Annotation | None:
    root = read_xml(path, "hrsc_image")
    records = read_objects(path, root.iter("hrsc_object"), _read_object)
    if not records and text(root, "annotated") == "0":
        return None
    size = stated_size(root, "img_sizewidth", "img_sizeheight")
    return Annotation(records, size, resolution(text(root, "img_resolution")))


def _read_object(element: Element) -> Record:
    number = round(values(element, "class_id")[0])
    record: Record = {"category": CLASSES.get(number - _FIRST_ID, str(number))}
    if text(element, "mbox_cx"):
        record |= turned(*values(element, "mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang"))
    return record | {"box": values(element, "box_xmin", "box_ymin", "box_xmax", "box_ymax")}
