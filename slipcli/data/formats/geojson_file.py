"""Parsing a GeoJSON of objects."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slipcli.data.formats.fields import Record, is_set, keep_repeats, numbers, read_attributes, read_features
from slipcli.data.formats.source import ReadCounts
from slipcli.errors import SlipError, suggest
from slipcli.raster.georeference import LONGITUDE_LATITUDE, Georeference
from slipcli.structures.objects import DIFFICULT, Floats, Objects
from slipcli.vocabulary.names import fold

CLASS_FIELDS = ("ProtoTag", "category", "class", "class name", "label", "type", "name")
UNNAMED = "object"


@dataclass(frozen=True)
class Features:
    objects: Objects  # not yet placed
    points: Floats  # (P, 2) of every outline in turn
    starts: NDArray[np.int64]  # where each object's points start
    crs: str | None  # None: the raster's own

    def in_pixels(self, place: Georeference) -> Objects:
        if not len(self.objects):
            return self.objects
        points = place.to_pixels(self.points, self.crs)
        boxes = np.hstack([np.minimum.reduceat(points, self.starts), np.maximum.reduceat(points, self.starts)])
        corners = self.objects.corners.copy()
        is_quadrangle = np.diff(self.starts, append=len(points)) == 4
        corners[is_quadrangle] = points[self.starts[is_quadrangle, None] + np.arange(4)]
        return replace(self.objects, boxes=boxes, corners=corners)


def read_geojson(path: Path, class_field: str | None, dimensions: Collection[str], tally: ReadCounts) -> Features:
    """Attributes are the properties named like one of the folded `dimensions`, and those under `attributes`."""
    content = read_features(path, keep_repeats)
    records, outlines = [], []
    field = _class_field(path, content["features"], class_field)
    for number, feature in enumerate(content["features"], start=1):
        try:
            if outline := _outline(feature.get("geometry") or {}):
                records.append(_read_object(feature.get("properties") or {}, field, dimensions))
                outlines.append(outline)
            else:
                tally.dropped["not a polygon"] += 1
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise SlipError(f"{path}, feature {number}: {error}. Mend that feature.") from None
    points = np.array([point for outline in outlines for point in outline], np.float64).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, outlines)])[:-1]
    return Features(Objects.from_records(records), points, starts, _crs(path, content.get("crs"), points))


def _class_field(path: Path, features: list[Record], chosen: str | None) -> str | None:
    """Folded; None if the features have no text to be named by."""
    rows = [row for feature in features if isinstance(row := feature.get("properties"), dict)]
    names = {fold(key): key for row in rows for key, value in row.items() if value not in (None, "")}
    for candidate in [chosen] if chosen else CLASS_FIELDS:
        if fold(candidate) in names:
            return fold(candidate)
    if (chosen and features) or any(isinstance(value, str) for row in rows for value in row.values()):
        hint = suggest(chosen or "", names.values())
        raise SlipError(f"{path} has no property '{chosen or 'class'}'. Name the right one with --class-field. {hint}")
    return None


def _outline(geometry: Record) -> list[list[float]]:
    """The points of the outer rings, each ring without its closing point."""
    if geometry.get("type") not in ("Polygon", "MultiPolygon"):
        return []
    polygons = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    rings = [[numbers(point[:2], 2) for point in polygon[0]] for polygon in polygons if polygon]
    return [point for ring in rings for point in (ring[:-1] if ring[:1] == ring[-1:] else ring)]


def _read_object(properties: Record, field: str | None, dimensions: Collection[str]) -> Record:
    folded = {fold(key): value for key, value in properties.items() if value not in (None, "")}
    if field and field not in folded:
        raise ValueError(f"its '{field}' is empty, so it has no class")
    flat = {key: value for key, value in properties.items() if fold(key) in dimensions and fold(key) != field}
    prototag, attributes = read_attributes(flat | folded.get("attributes", {}))
    category = prototag or (str(folded[field]).strip() if field else UNNAMED)
    record: Record = {"box": [0] * 4, "category": category, "attributes": attributes}
    if "score" in folded:
        record["score"] = numbers([folded["score"]], 1)[0]
    return record | {"ignore": DIFFICULT if is_set(folded.get("difficult")) else ""}


def _crs(path: Path, member: Any, points: Floats) -> str | None:
    """Only an EPSG code is taken from the file, since GDAL would fetch a link."""
    if not member:
        return LONGITUDE_LATITUDE if (np.abs(points) <= 360).all() else None
    if code := re.search(r"EPSG(?::[\d.]*:|:|/0/)(\d{4,6})\b", str(member), re.I):
        return f"EPSG:{code[1]}"
    if "CRS84" in str(member).upper():
        return LONGITUDE_LATITUDE
    raise SlipError(f"The 'crs' of {path} names no EPSG code. Save it in WGS84 longitude and latitude.")
