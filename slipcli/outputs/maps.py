"""Detections as map layers: GeoJSON in longitude and latitude, GeoPackage in each raster's own CRS."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from slipcli.errors import SlipError
from slipcli.outputs.records import write_records
from slipcli.outputs.tables import columns_of, rows_of
from slipcli.raster import georeference as georeferencing
from slipcli.raster.georeference import LONGITUDE_LATITUDE, Georeference
from slipcli.structures.objects import Floats

if TYPE_CHECKING:
    from slipcli.outputs.results import ImageDetections

DEGREE_DECIMALS = 9  # a tenth of a millimetre


def require_georeference(name: str, georeference: Georeference | None, crs: str | None) -> Georeference:
    """`crs` is what the output needs, or None for the raster's own."""
    need = "its detections cannot go on a map, though they can in .json, .csv or .png"
    georeference = georeferencing.require_georeference(name, georeference, need)
    try:
        is_placed = bool(np.isfinite(georeference.to_map([0, 0], crs)).all())
    except ValueError:
        is_placed = False
    if not is_placed:
        raise SlipError(f"The CRS of {name} gives no longitude and latitude, which GeoJSON needs. Write a .gpkg.")
    return georeference


def features_of(image: "ImageDetections") -> Iterator[dict[str, Any]]:
    """One GeoJSON feature for each detection, as RFC 7946 has them: cut in two where it crosses the antimeridian."""
    rings = _rings(image, LONGITUDE_LATITUDE)
    rings[..., 0] = np.unwrap(rings[..., 0], period=360)
    rings[..., 0] -= 360 * np.floor((rings[..., 0].min(axis=1, keepdims=True) + 180) / 360)
    for ring, row in zip(_counter_clockwise(rings).round(DEGREE_DECIMALS), rows_of(image), strict=True):
        yield {"type": "Feature", "geometry": _geometry(ring), "properties": row}


def polygons_of(image: "ImageDetections") -> NDArray[np.object_]:
    """(N,) shapely polygons in the raster's own CRS."""
    import shapely

    return np.asarray(shapely.polygons(_counter_clockwise(_rings(image, None))), np.object_)


def write_geojson(path: Path, images: Sequence["ImageDetections"]) -> None:
    features = (feature for image in images for feature in features_of(image))
    write_records(path, features, '{"type": "FeatureCollection", "features": ', "}")


def write_geopackage(path: Path, images: Sequence["ImageDetections"]) -> None:
    """One layer for each CRS."""
    import shapely
    from pyogrio.raw import write

    layers: dict[str | None, list[ImageDetections]] = {}
    for image in images:
        layers.setdefault(require_georeference(image.name, image.georeference, None).crs, []).append(image)
    # Written under a plain name, because pyogrio reads "!" and the like in a path as syntax.
    with TemporaryDirectory() as folder:
        plain = Path(folder) / "detections.gpkg"
        for number, (crs, members) in enumerate(layers.items(), start=1):
            tables = list(map(columns_of, members))
            write(
                plain,
                shapely.to_wkb(np.concatenate([polygons_of(image) for image in members])),
                [np.concatenate([table[name] for table in tables]) for name in tables[0]],
                list(tables[0]),
                layer="detections" if number == 1 else f"detections_{number}",
                geometry_type="Polygon",
                crs=crs,
                dataset_options={"VERSION": "1.2"},  # which the GDAL of long-term QGIS releases opens without warning
            )
        shutil.copyfile(plain, path)


def _rings(image: "ImageDetections", crs: str | None) -> Floats:
    """(N, 5, 2), closed."""
    return require_georeference(image.name, image.georeference, crs).to_map(image.outlines[:, [0, 1, 2, 3, 0]], crs)


def _counter_clockwise(rings: Floats) -> Floats:
    a, b = rings[:, 1] - rings[:, 0], rings[:, 2] - rings[:, 0]
    is_clockwise = a[:, 0] * b[:, 1] < a[:, 1] * b[:, 0]
    return np.where(is_clockwise[:, None, None], rings[:, ::-1], rings)


def _geometry(ring: Floats) -> dict[str, Any]:
    """The ring's western end lies below 180 degrees."""
    if ring[:, 0].max() <= 180:
        return {"type": "Polygon", "coordinates": [ring.tolist()]}
    import shapely

    parts = []
    for turn in (0, 360):
        part = shapely.intersection(shapely.Polygon(ring - [turn, 0]), shapely.box(-180, -90, 180, 90))
        if part.area:
            parts.append([shapely.get_coordinates(shapely.orient_polygons(part)).round(DEGREE_DECIMALS).tolist()])
    return {"type": "MultiPolygon", "coordinates": parts}
