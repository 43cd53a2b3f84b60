"""The polygons of a vector file as objects, and where they lie on a raster."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slipcli.data.formats.fields import Record, reading
from slipcli.data.formats.folders import loose
from slipcli.data.formats.labels import as_text, read_labels
from slipcli.data.formats.marks import OWN_KEY, restored
from slipcli.data.formats.shapes import is_upright, outlined
from slipcli.data.formats.source import NO_AREA, ReadCounts
from slipcli.data.formats.vector_layers import IMAGE_FIELD, class_field_of, read_whole_layers
from slipcli.raster.crs import full_turn
from slipcli.raster.georeference import Georeference
from slipcli.raster.vectors import Layer
from slipcli.structures.boxes import Floats, Ints, corners_of
from slipcli.structures.objects import Objects
from slipcli.vocabulary.names import fold

UNNAMED = "object"

_FEATURES_AT_ONCE = 10_000  # each step copies the geometries
_SAME_PLACE = 0.001  # of an object's size
_MAX_CONVERGENCE = np.sin(np.radians(2 * 5)) / 2  # grid north of two CRSs differs by less than five degrees


@dataclass(frozen=True)
class Features:
    objects: Objects  # not yet placed
    points: Floats  # (P, 2) of every outline in turn
    starts: Ints  # (N + 1,) where each object's points start, then P
    images: NDArray[np.str_]  # (N,) the raster that each object is for, or "" for any
    crs: str | None  # None: the raster's own
    _projected: dict[str | None, Floats] = field(default_factory=dict)  # `points` in each raster's CRS

    def on_raster(self, place: Georeference, size: tuple[int, int], name: str) -> Objects:
        """Those that touch it, in its pixels."""
        if place.crs not in self._projected:
            self._projected[place.crs] = place.to_map(place.to_pixels(self.points, self.crs))
        points = place.to_pixels(self._projected[place.crs])
        boxes = np.hstack(
            [np.minimum.reduceat(points, self.starts[:-1]), np.maximum.reduceat(points, self.starts[:-1])]
        )
        touches = ((boxes[:, 2:] > 0) & (boxes[:, :2] < size)).all(axis=1)
        rows = np.flatnonzero(touches & np.isin(self.images, ["", name]))
        corners = np.full((len(rows), 4, 2), np.nan)
        for position, row in enumerate(rows):
            corners[position] = outlined(points[self.starts[row] : self.starts[row + 1]]).get("corners", np.nan)
        is_box = self._is_drawn_upright(rows) & _is_near_axes(corners)
        corners[is_box] = corners_of(boxes[rows[is_box]])
        return replace(self.objects[rows], boxes=boxes[rows], corners=corners)

    def _is_drawn_upright(self, rows: Ints) -> NDArray[np.bool_]:
        """A rectangle along the axes of its own CRS, which another CRS turns a little."""
        is_quadrangle = np.diff(self.starts)[rows] == 4
        corners = self.points[np.minimum(self.starts[rows, None] + np.arange(4), len(self.points) - 1)]
        return np.asarray(is_quadrangle & is_upright(corners, share=0.9999))


def read_features(
    path: Path, class_field: str | None, rasters: set[str], tally: ReadCounts
) -> tuple[list[Features], bool]:
    """Each layer's polygons, and whether the file has other shapes. `rasters` are the names of those in question."""
    outlines = [(layer, _outlines(layer.geometries)) for layer in read_whole_layers(path)]
    drawn = [(layer, rings) for layer, rings in outlines if len(rings[0])]
    found, first_id = [], 0
    for layer, (rows, points, starts) in drawn:
        named_by = class_field_of(path, layer, class_field)
        images = _images(layer, rows, rasters)
        columns = {name: values[rows].tolist() for name, values in layer.fields.items()}
        columns = {name: values for name, values in columns.items() if not (fold(name) == IMAGE_FIELD and any(images))}
        extents = np.hstack([np.minimum.reduceat(points, starts[:-1]), np.maximum.reduceat(points, starts[:-1])])
        records = []
        for position, row in enumerate(rows):
            with reading(path, f"feature {row + 1} of the layer '{layer.name}'"):
                fields = {name: values[position] for name, values in columns.items()}
                record = _read_feature(fields, named_by, layer.name if len(drawn) > 1 else UNNAMED, extents[position])
            records.append(record | {"id": first_id + position})
        first_id += len(records)
        found.append(Features(Objects.from_records(records), points, starts, images, _crs(layer, points)))
    unread = sum(len(layer.geometries) for layer, _ in outlines) - first_id
    tally.dropped[NO_AREA] += unread
    return found, bool(unread)


def _outlines(geometries: NDArray[np.object_]) -> tuple[Ints, Floats, Ints]:
    """The rows that have polygons, the points of their outer rings without the closing ones, and where each starts."""
    starts = range(0, max(len(geometries), 1), _FEATURES_AT_ONCE)
    points, owners = zip(*(_ring_points(geometries, start) for start in starts), strict=True)
    rows, firsts = np.unique(np.concatenate(owners), return_index=True)
    return rows, np.concatenate(points), np.append(firsts, sum(map(len, points)))


def _ring_points(geometries: NDArray[np.object_], start: int) -> tuple[Floats, Ints]:
    """With the row of each, for one batch of features."""
    import shapely

    parts, owners = shapely.get_parts(geometries[start : start + _FEATURES_AT_ONCE], return_index=True)
    parts, inner = shapely.get_parts(parts, return_index=True)  # a collection may hold multipolygons
    points, rings = shapely.get_coordinates(shapely.get_exterior_ring(parts), return_index=True)
    is_open = np.append(rings[1:] == rings[:-1], False)[: len(rings)]
    return points[is_open], start + owners[inner[rings[is_open]]]


def _images(layer: Layer, rows: Ints, rasters: set[str]) -> NDArray[np.str_]:
    """An `image` field keeps objects off the other rasters that cover the same ground, if it names any raster."""
    columns = [values[rows] for name, values in layer.fields.items() if fold(name) == IMAGE_FIELD]
    given = list(map(as_text, columns[0].tolist())) if columns else []
    by_file_name = defaultdict(list)
    for raster in sorted(rasters):
        by_file_name[_backwards(raster)[0]].append(raster)
    named = {text: _likeliest(text, by_file_name[_backwards(text)[0]]) for text in set(given)}
    return np.array([named[text] or text for text in given] if any(named.values()) else [""] * len(rows), np.str_)


def _likeliest(text: str, namesakes: list[str]) -> str | None:
    """The one whose folders agree best."""

    def agreement(name: str) -> list[bool]:
        return [ours == theirs for ours, theirs in zip(_backwards(name), _backwards(text), strict=False)]

    return max(namesakes, key=agreement, default=None)


def _backwards(path: str) -> list[str]:
    return loose(path).replace("\\", "/").split("/")[::-1]


def _read_feature(fields: dict[str, Any], named_by: str | None, unnamed: str, extent: Floats) -> Record:
    category = as_text(fields.pop(named_by)) if named_by else unnamed
    if not category:
        raise ValueError(f"its '{named_by}' is empty, so it has no class")
    nested = next((fields.pop(name) for name in list(fields) if fold(name) == "attributes"), None)
    nested = json.loads(nested) if isinstance(nested, str) and nested.startswith("{") else nested
    labels = (
        read_labels(nested, fields) if isinstance(nested, dict) else read_labels({}, fields | {"attributes": nested})
    )
    record: Record = {"category": category, "box": extent} | labels
    return restored(record, record.get(OWN_KEY), _SAME_PLACE * (extent[2:] - extent[:2]).max())


def _crs(layer: Layer, points: Floats) -> str | None:
    """Many a GeoJSON has its raster's coordinates, and no 'crs' member to say so."""
    turn = full_turn(layer.crs)
    return None if turn and (np.abs(points) > turn).any() else layer.crs


def _is_near_axes(corners: Floats) -> NDArray[np.bool_]:
    x, y = (corners[:, 1] - corners[:, 0]).T
    return np.asarray(np.abs(x * y) <= _MAX_CONVERGENCE * (x * x + y * y))
