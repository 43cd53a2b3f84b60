"""Telling a source's format from its layout."""

from pathlib import Path

from slipcli.data.formats import coco, yolo
from slipcli.data.formats.layout import Layout
from slipcli.data.source import Source
from slipcli.errors import SlipError


def read_source(path: Path, format: str | None = None, images: Path | None = None) -> tuple[str, Source]:
    layout = Layout(path, images)
    for name, reader in {"coco": coco, "yolo": yolo}.items():
        if format == name or (not format and reader.recognise(layout)):
            return name, reader.read(layout)
    raise SlipError(f"{path} is in no known format.")
