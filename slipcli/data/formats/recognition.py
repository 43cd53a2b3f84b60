"""Telling a source's format from its layout."""

from slipcli.data.formats import coco, crops, dota, fair1m, geojson, hrsc, unlabelled, voc, xview, yolo
from slipcli.data.formats.folders import is_image
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.source import Source
from slipcli.data.shards.manifest import MANIFEST
from slipcli.errors import SlipError, suggest

_ANNOTATED = {
    "coco": coco,
    "yolo": yolo,
    "dota": dota,
    "voc": voc,
    "fair1m": fair1m,
    "hrsc": hrsc,
    "xview": xview,
    "crops": crops,
    "geojson": geojson,
}
_READERS = {**_ANNOTATED, "images": unlabelled}
_OTHER_NAMES = {"dior": "voc", "mar20": "voc", "hrsc2016": "hrsc", "yolo-obb": "yolo", "geotiff": "geojson"}


def read_source(layout: Layout, format: str | None) -> tuple[str, Source]:
    if not layout.source.exists():
        raise SlipError(f"{layout.source} does not exist. Give a data set's folder or its annotation file.")
    if layout.image_folder and not layout.image_folder.is_dir():
        raise SlipError(f"{layout.image_folder} is not a folder. Give --images the folder that holds the images.")
    name = _OTHER_NAMES.get(format.lower(), format.lower()) if format else _recognise(layout)
    if name not in _READERS:
        raise SlipError(f"'{format}' is not a format. {suggest(name, _READERS)}")
    source: Source = _READERS[name].read(layout)
    if not source.entries and name != "images":
        raise SlipError(f"{layout.source} has no images with {name} annotations. Check the path and --format.")
    if layout.source.is_dir():
        used = {entry.image.name for entry in source.entries if entry.image}
        source.unannotated.update(layout.split_of(image) or "" for image in layout.images if image.name not in used)
    return name, source


def _recognise(layout: Layout) -> str:
    found = [name for name, reader in _ANNOTATED.items() if reader.recognise(layout)]
    if len(found) > 1:
        raise SlipError(
            f"{layout.source} has annotations of several formats: {', '.join(found)}. Choose with --format."
        )
    if found:
        return found[0]
    if (layout.source / MANIFEST).is_file() and layout.files(".tar"):
        raise SlipError(f"{layout.source} is already packed. To pack it another way, use `slip data export` first.")
    if layout.source.suffix.lower() == ".json":
        return "coco"
    if layout.source.is_file() and not is_image(layout.source):
        raise SlipError(f"The format of {layout.source} is not known. Unpack it if it is an archive, or give --format.")
    # Packing labelled images as unlabelled would lose their labels without a word.
    suspects = [path for path in layout.files(".txt", ".xml") if layout.namesakes(path.stem)]
    if suspects := suspects + layout.files(".json", ".geojson", ".csv", ".shp", ".gpkg"):
        mend = "Name its format with --format (YOLO also needs a data.yaml), or pass --format images to leave it out."
        raise SlipError(f"{suspects[0]} may hold annotations, but its format was not recognised. {mend}")
    return "images"
