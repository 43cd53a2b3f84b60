"""Detections as CSV, and the columns that map layers share with it."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray

from slipcli.structures.objects import Records, column

if TYPE_CHECKING:
    from slipcli.outputs.results import ImageDetections

Columns = dict[str, NDArray[Any]]

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_CORNERS = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
_RESERVED = ("fid", "geom", "geometry")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def columns_of(image: "ImageDetections") -> Columns:
    columns = {"image": np.full(len(image), image.name, np.object_), "prompt": image.prompts, "score": image.scores}
    columns |= dict(zip(_SIDES, image.boxes.T, strict=True))
    if image.is_oriented:
        length, width, bearing = image.measure()
        columns |= {"length_m": length.round(2), "width_m": width.round(2), "bearing": bearing.round(1) % 180}
        columns |= dict(zip(_CORNERS, image.outlines.reshape(-1, 8).T, strict=True))
    if image.polygons is not None:
        columns["aoi"] = _areas_of(image)
    for dimension in image.dimensions:
        values = column([attributes.get(dimension) for attributes in image.objects.attributes])
        scores = np.array([own.get(dimension, np.nan) for own in image.objects.evidence], np.float64)
        for name, cells in ((dimension, values), (f"{dimension} score", scores)):
            while name.lower() in (*map(str.lower, columns), *_RESERVED):
                name += "_"
            columns[name] = cells
    return columns


def rows_of(image: "ImageDetections") -> Iterator[dict[str, Any]]:
    """With None for whatever is not known."""
    columns = columns_of(image)
    for cells in zip(*(own.tolist() for own in columns.values()), strict=True):
        yield {name: None if cell != cell else cell for name, cell in zip(columns, cells, strict=True)}


def write_csv(path: Path, images: Sequence["ImageDetections"]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns_of(images[0])))
        writer.writerows(map(_as_text, row.values()) for image in images for row in rows_of(image))


def _areas_of(image: "ImageDetections") -> Records:
    """The first area of interest that each detection's centre lies in."""
    names, centres = np.full(len(image), None), image.objects.centres
    for name, polygon in reversed(image.polygons or ()):
        names[shapely.intersects_xy(polygon, centres)] = name
    return names


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
