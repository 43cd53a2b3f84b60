"""Detections as predictions JSON and as CSV, and the columns that map layers share with the CSV."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slipcli.outputs.records import write_records
from slipcli.outputs.results import ImageDetections

Columns = dict[str, NDArray[Any]]

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_GEOPACKAGE_COLUMNS = ("fid", "geom")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def columns_of(image: ImageDetections) -> Columns:
    columns = {"image": np.full(len(image), image.name, np.object_), "prompt": image.prompts, "score": image.scores}
    columns |= dict(zip(_SIDES, image.boxes.T, strict=True))
    for dimension, values in image.values.items():
        for name, column in ((dimension, values), (f"{dimension} score", image.value_scores[dimension])):
            while name.lower() in (*map(str.lower, columns), *_GEOPACKAGE_COLUMNS):
                name += "_"
            columns[name] = column
    return columns


def rows_of(image: ImageDetections) -> Iterator[dict[str, Any]]:
    """With None for the value and the score of a dimension that the category lacks."""
    columns = columns_of(image)
    for cells in zip(*columns.values(), strict=True):
        yield {name: None if cell != cell else cell for name, cell in zip(columns, cells, strict=True)}


def write_csv(path: Path, images: Sequence[ImageDetections]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns_of(images[0])))
        writer.writerows(map(_as_text, row.values()) for image in images for row in rows_of(image))


def write_predictions(path: Path, images: Sequence[ImageDetections]) -> None:
    write_records(path, (record for image in images for record in _predictions(image)))


def _predictions(image: ImageDetections) -> Iterator[dict[str, Any]]:
    for prompt, score, (left, top, right, bottom), attributes in image:
        bbox = [left, top, round(right - left, 6), round(bottom - top, 6)]
        record = {"image_id": image.name, "prompt": prompt, "bbox": bbox, "score": score}
        if attributes:
            record["attributes"] = {dimension: reading.value for dimension, reading in attributes.items()}
            record["attribute_scores"] = {dimension: reading.score for dimension, reading in attributes.items()}
        yield record


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
