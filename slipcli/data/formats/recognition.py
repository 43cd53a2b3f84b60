"""Telling a source's format from its layout."""

from slipcli.data.formats import (
    coco,
    crops,
    cvat,
    dota,
    fair1m,
    hrsc,
    label_studio,
    labelme,
    unlabelled,
    vector,
    voc,
    xview,
    yolo,
)
from slipcli.data.formats.folders import is_image
from slipcli.data.formats.foreign import refuse_other_forms
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.source import Source
from slipcli.data.formats.tidying import tidy
from slipcli.data.shards.manifest import MANIFEST
from slipcli.errors import SlipError, option, suggest

_ANNOTATED = {
    "coco": coco,
    "yolo": yolo,
    "dota": dota,
    "voc": voc,
    "fair1m": fair1m,
    "hrsc": hrsc,
    "xview": xview,
    "crops": crops,
    "cvat": cvat,
    "labelme": labelme,
    "label-studio": label_studio,
    "vector": vector,
}
_READERS = {**_ANNOTATED, "images": unlabelled}
_OTHER_NAMES = {"dior": "voc", "mar20": "voc", "hrsc2016": "hrsc", "yolo-obb": "yolo", "x-anylabeling": "labelme"}
_OTHER_NAMES |= dict.fromkeys(["geojson", "geotiff", "gpkg", "geopackage", "shp", "shapefile"], "vector")


def read_source(layout: Layout, format: str | None) -> tuple[str, Source]:
    if not layout.source.exists():
        raise SlipError(f"{layout.source} does not exist. Give a data set's folder or its annotation file.")
    if layout.image_folder and not layout.image_folder.is_dir():
        mend = f"Give {option('images')} the folder that holds the images."
        raise SlipError(f"{layout.image_folder} is not a folder. {mend}")
    name = _OTHER_NAMES.get(format.lower(), format.lower()) if format else _recognise(layout)
    if name not in _READERS:
        raise SlipError(f"'{format}' is not a format. {suggest(name, _READERS)}")
    source: Source = _READERS[name].read(layout)
    if not source.entries and name != "images":
        mend = f"Check the path and {option('format')}."
        raise SlipError(f"{layout.source} has no images with {name} annotations. {mend}")
    tidy(source)
    if layout.companion and name != "images":
        layout.companion.restore(source)
    if layout.source == layout.root:
        used = {entry.image.name for entry in source.entries if entry.image}
        source.unannotated.update(layout.split_of(image) or "" for image in layout.images if image.name not in used)
    return source.variant or name, source


def _recognise(layout: Layout) -> str:
    found = [name for name, reader in _ANNOTATED.items() if reader.recognise(layout)]
    if len(found) > 1:
        mend = f"Choose with {option('format')}."
        raise SlipError(f"{layout.source} has annotations of several formats: {', '.join(found)}. {mend}")
    if found:
        return found[0]
    if (layout.source / MANIFEST).is_file() and layout.files(".tar"):
        raise SlipError(f"{layout.source} is already packed. To pack it another way, use `slip data export` first.")
    refuse_other_forms(layout)
    if layout.source.suffix.lower() == ".json":
        return "coco"
    if layout.source.is_file() and not is_image(layout.source):
        mend = f"Unpack it if it is an archive, or give {option('format')}."
        raise SlipError(f"The format of {layout.source} is not known. {mend}")
    return "images"
