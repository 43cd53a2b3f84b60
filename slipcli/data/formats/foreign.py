"""Annotations that slip does not read. Packing their images as unlabelled would lose them without a word."""

import re
from pathlib import Path
from typing import NamedTuple

from slipcli.data.formats.layout import Layout, head
from slipcli.errors import SlipError, option
from slipcli.files import read_json


class Form(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    opening: str
    mend: str


_JSON, _LINES = (".json",), (".json", ".jsonl", ".ndjson", ".manifest")
_CONVERT = "Convert it to COCO, as Datumaro or FiftyOne can"
FORMS = (
    Form("Label Studio's JSON-MIN or CSV", (".json", ".csv"), r"annotation_id|rectanglelabels", "Export it as JSON"),
    Form("the VGG Image Annotator's form", (".json", ".csv"), r"_via_|shape_attributes", "Export it as COCO"),
    Form("Supervisely's form", _JSON, r'"classTitle"|"geometryType"|"geometry_config"', "Export it as COCO"),
    Form("Labelbox's form", _LINES, r'"data_row"\s*:|"Labeled Data"', "Convert it to COCO"),
    Form("V7 Darwin's form", _JSON, r'darwin-json|"slot_names"', "Export it as COCO or CVAT"),
    Form("Datumaro's form", _JSON, r'"dm_format_version"|"items"\s*:\s*\[', "Run `datum convert -f coco`"),
    Form("Create ML's form", _JSON, r'(?s)\A\s*\[.*"coordinates"\s*:\s*\{', "Export it as COCO"),
    Form("VoTT's form", (".json", ".vott"), r'(?s)"asset"\s*:.*"regions"', "Export it as Pascal VOC"),
    Form("FiftyOne's form", _JSON, r'"_cls"\s*:', "Export it as a COCODetectionDataset"),
    Form("a SageMaker manifest", _LINES, r'"source-ref"', "Convert it to COCO"),
    Form("a list of COCO results", _JSON, r'(?s)\A\s*\[.*"image_id".*"score"', "Score it with `slip eval`"),
    Form("dlib's or MIT LabelMe's XML", (".xml",), r"<dataset>\s*<name>|<pt>", _CONVERT),
    Form("Open Images' CSV", (".csv",), r"ImageID.*LabelName", _CONVERT),
    Form("a CSV of boxes", (".csv", ".tsv"), r"(?i)\A.*(x_?min|bbox|x1\W|EncodedPixels)", "Convert it to COCO"),
    Form("KITTI's form", (".txt",), r"\A[A-Za-z]\S*( +-?[\d.]+){14,15}\s", _CONVERT),
    Form("VisDrone's or MOT's form", (".txt",), r"\A(-?[\d.]+,){7,9}-?[\d.]+,?\s", _CONVERT),
    Form("NWPU VHR-10's form", (".txt",), r"\A\( *\d+, *\d+\), *\(", "Convert it to COCO"),
    Form("TensorFlow's records", (".tfrecord", ".record"), r"", _CONVERT),
)

_MAY_HOLD_LABELS = (".json", ".jsonl", ".ndjson", ".geojson", ".csv", ".tsv", ".xlsx", ".parquet", ".mat", ".odgt")
_OTHER_LAYERS = (".shp", ".dbf", ".gpkg", ".kml", ".kmz", ".gml", ".tab", ".mif", ".gdbtable", ".sqlite", ".dxf")
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar")
_LABEL_WORD = re.compile(r"(?<![a-z])(label(s|txt|xml)?|ann(otations?)?|masks?|ground.?truth|gt)(?![a-z])", re.I)
_BOXES = r"(?i)\.(jpe?g|png|tiff?|bmp)\b\W+\d+\W+\d|<(bndbox|box|bbox|polygon|object)\b"
_SNIFFED = 20  # files of each suffix


def refuse_other_forms(layout: Layout) -> None:
    """Raise if a source in which no format was recognised has files that look like annotations."""
    unlabelled = f"pass {option('format', 'images')} to pack the images without labels"
    for form in FORMS:
        for path in (path for suffix in form.suffixes for path in layout.files(suffix)[:_SNIFFED]):
            if head(path, form.opening):
                raise SlipError(f"{path} is {form.name}, which slip does not pack. {form.mend}, or {unlabelled}.")
    if masks := _masks(layout):
        mend = f"Turn them into polygons, as gdal_polygonize does, or {unlabelled}."
        raise SlipError(f"{masks[0]} and the images beside it look like label masks, which slip does not pack. {mend}")
    texts = [path for path in layout.files(".txt", ".xml") if _may_be_labels(path, layout)]
    archives = [path for path in layout.files(*_ARCHIVES) if _LABEL_WORD.search(path.name)]
    if layout.source.is_dir() and (suspects := texts + layout.files(*_MAY_HOLD_LABELS, *_OTHER_LAYERS) + archives):
        if suspects[0].suffix.lower() in (".json", ".geojson"):
            read_json(suspects[0])  # a broken file is told as such
        mend = f"Name its format with {option('format')}, convert it to COCO or a GeoPackage, or {unlabelled}."
        raise SlipError(f"{suspects[0]} may hold annotations, but its format was not recognised. {mend}")


def _may_be_labels(path: Path, layout: Layout) -> bool:
    if path.name.lower().endswith(".aux.xml"):
        return False
    is_named_so = layout.namesakes(path.stem) or _LABEL_WORD.search(layout.name(path))
    return bool(is_named_so or head(path, _BOXES))


def _masks(layout: Layout) -> list[Path]:
    """Pictures in a folder such as `masks` that are named like a picture elsewhere."""
    inside = [image for image in layout.images if _LABEL_WORD.search(Path(layout.name(image)).parent.name)]
    others = set(layout.images) - set(inside)
    return [image for image in inside if others.intersection(layout.namesakes(image.stem))]
