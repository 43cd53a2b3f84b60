"""Areas of interest: named polygons from a vector file, placed on a raster."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slipcli.errors import SlipError
from slipcli.files import Location, local_copy
from slipcli.raster.base import Raster
from slipcli.raster.crs import full_turn
from slipcli.raster.footprints import border
from slipcli.raster.georeference import Georeference, require_georeference
from slipcli.raster.vectors import Layer, read_layers

NAME_FIELDS = ("name", "title", "label", "id")
EDGE_POINTS = 256  # along the raster's side, to follow an edge that the raster's CRS bends


@dataclass(frozen=True)
class Areas:
    """One row for each polygon or multipolygon of the file."""

    source: str
    names: list[str]  # distinct
    shapes: NDArray[np.object_]  # of shapely
    systems: list[str | None]  # each one's CRS; None for the raster's own

    def in_pixels(self, raster: Raster) -> NDArray[np.object_]:
        """(N,) shapely geometries: the part of each area that lies on the raster, which may be empty."""
        placed = np.empty(len(self.names), np.object_)
        for crs in dict.fromkeys(self.systems):
            place = raster.georeference
            if crs or place is None:
                place = require_georeference(raster.name, place, f"the areas of {self.source} cannot be placed on it")
            rows = [row for row, system in enumerate(self.systems) if system == crs]
            try:
                placed[rows] = _on_raster(self.shapes[rows], crs, raster, place)
            except ValueError as error:
                cause = f"The areas of {self.source} cannot be put into the CRS of {raster.name} ({error})"
                raise SlipError(f"{cause}. Save them in that CRS.") from None
        return placed


def read_areas(path: Location) -> Areas:
    """Named by a field such as `name`, or else by their number in the file."""
    import shapely

    with local_copy(path) as file:
        layers = read_layers(file)
    names: list[str] = []
    shapes, systems = [], []
    for layer in layers:
        points, rows = shapely.get_coordinates(layer.geometries, return_index=True)
        is_broken = shapely.is_missing(layer.geometries)  # GDAL gives no geometry for one that it cannot read
        is_broken[rows[~np.isfinite(points).all(axis=1)]] = True
        if is_broken.any():
            feature = f"{path}, feature {is_broken.argmax() + 1}"
            raise SlipError(f"{feature}: its coordinates are missing or not numbers. Mend or delete that feature.")
        polygons = [_polygons_of(geometry) for geometry in layer.geometries]
        crs = layer.crs
        if full_turn(crs) and np.abs(points).max(initial=0) > 400:
            crs = None  # GeoJSON that was saved in the raster's CRS without saying so
        for name, polygon in zip(_names(layer), polygons, strict=True):
            if not polygon.is_empty:
                names.append(name or f"area {len(names) + 1}")
                shapes.append(polygon)
                systems.append(crs)
    if not shapes:
        raise SlipError(f"{path} holds no polygon. Draw the areas as polygons, or buffer its points and lines.")
    return Areas(str(path), _distinct(names), np.array(shapes, np.object_), systems)


def _polygons_of(geometry: Any) -> Any:
    """An outline that crosses itself is mended."""
    import shapely

    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(geometry)))
    return shapely.union_all(parts[shapely.get_dimensions(parts) == 2])


def _names(layer: Layer) -> list[str]:
    """Empty for a feature that has none."""
    columns = {field.lower(): values for field, values in layer.fields.items()}
    named = [columns[field] for field in NAME_FIELDS if field in columns]
    named += [values for field, values in columns.items() if "name" in field]
    rows = ([column[row] for column in named] for row in range(len(layer.geometries)))
    return [next(filter(None, map(_text, cells)), "") for cells in rows]


def _text(cell: Any) -> str:
    if isinstance(cell, float):  # whole numbers become floats in a column with an empty cell
        return "" if np.isnan(cell) else f"{cell:.15g}"
    return "" if cell is None else str(cell).strip()


def _distinct(names: list[str]) -> list[str]:
    taken, seen = set(names), Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _on_raster(shapes: NDArray[np.object_], crs: str | None, raster: Raster, place: Georeference) -> Any:
    """Areas are first cut to the raster's surroundings, as its CRS may not hold the far parts of a country."""
    import shapely

    around = place.to_map(border(raster), crs)
    if not np.isfinite(around).all():
        raise ValueError("it does not reach that far")
    if turn := full_turn(crs or place.crs):
        around[:, 0] = np.unwrap(around[:, 0], period=turn)
    reach = np.ptp(around, axis=0).max()
    surroundings = shapely.box(*around.min(axis=0) - reach / 10, *around.max(axis=0) + reach / 10)
    near = shapely.intersection(shapes, surroundings)
    for shift in (-turn, turn) if turn else ():  # the other side of the antimeridian
        moved = shapely.transform(shapes, lambda points, shift=shift: points + np.array([shift, 0]))
        near = shapely.union(near, shapely.intersection(shapely.make_valid(moved), surroundings))
    pixels = shapely.transform(shapely.segmentize(near, reach / EDGE_POINTS), lambda xy: place.to_pixels(xy, crs))
    inside = shapely.intersection(shapely.make_valid(pixels), shapely.box(0, 0, raster.width, raster.height))
    return [_polygons_of(shape) for shape in inside]
