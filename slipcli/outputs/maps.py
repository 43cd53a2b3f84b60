"""Detections as map layers: GeoJSON in longitude and latitude, GeoPackage in each raster's own CRS."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from slipcli.errors import SlipError
from slipcli.outputs.records import write_records
from slipcli.outputs.results import ImageDetections
from slipcli.outputs.tables import columns_of, rows_of
from slipcli.raster.georeference import LONGITUDE_LATITUDE, Georeference
from slipcli.structures.objects import Floats

DEGREE_DECIMALS = 9  # a tenth of a millimetre
_RING = [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]  # which sides of a box meet at each corner
_WKB_POLYGON = b"\x01" + np.array([3, 1, len(_RING)], "<u4").tobytes()  # little-endian, a polygon, one ring, points


def require_georeference(name: str, georeference: Georeference | None, crs: str | None) -> Georeference:
    """`crs` is what the output needs, or None for the raster's own."""
    mend = "Write .json, .csv or .png, or georeference it first, for example with gdal_translate or gdalwarp."
    if georeference is None or georeference.crs is None:
        lack = "no georeference" if georeference is None else "a georeference that names no CRS"
        raise SlipError(f"{name} has {lack}, so its detections cannot go on a map. {mend}")
    try:
        is_placed = bool(np.isfinite(georeference.to_map([0, 0], crs)).all())
    except ValueError:
        is_placed = False
    if not is_placed:
        raise SlipError(f"The CRS of {name} gives no longitude and latitude, which GeoJSON needs. Write a .gpkg.")
    return georeference


def write_geojson(path: Path, images: Sequence[ImageDetections]) -> None:
    features = (feature for image in images for feature in _features(image))
    write_records(path, features, '{"type": "FeatureCollection", "features": ', "}")


def write_geopackage(path: Path, images: Sequence[ImageDetections]) -> None:
    """One layer for each CRS."""
    from pyogrio.raw import write

    layers: dict[str | None, list[ImageDetections]] = {}
    for image in images:
        layers.setdefault(require_georeference(image.name, image.georeference, None).crs, []).append(image)
    # Written under a plain name, because pyogrio reads "!" and the like in a path as syntax.
    with TemporaryDirectory() as folder:
        plain = Path(folder) / "detections.gpkg"
        for number, (crs, members) in enumerate(layers.items(), start=1):
            tables = list(map(columns_of, members))
            shapes = [_WKB_POLYGON + ring.astype("<f8").tobytes() for image in members for ring in _rings(image, None)]
            write(
                plain,
                np.array(shapes, np.object_),
                [np.concatenate([table[name] for table in tables]) for name in tables[0]],
                list(tables[0]),
                layer="detections" if number == 1 else f"detections_{number}",
                geometry_type="Polygon",
                crs=crs,
                dataset_options={"VERSION": "1.2"},  # which the GDAL of long-term QGIS releases opens without warning
            )
        shutil.copyfile(plain, path)


def _features(image: ImageDetections) -> Iterator[dict[str, Any]]:
    for ring, row in zip(_rings(image, LONGITUDE_LATITUDE).round(DEGREE_DECIMALS), rows_of(image), strict=True):
        yield {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]}, "properties": row}


def _rings(image: ImageDetections, crs: str | None) -> Floats:
    """(N, 5, 2), closed and counter-clockwise. All four corners are placed, since the raster may be rotated."""
    rings = require_georeference(image.name, image.georeference, crs).to_map(image.boxes[:, _RING], crs)
    if crs == LONGITUDE_LATITUDE:
        # A box on the antimeridian stays in one piece, a hair past 180 degrees, instead of circling the globe.
        rings[..., 0] = np.unwrap(rings[..., 0], period=360)
    a, b = rings[:, 1] - rings[:, 0], rings[:, 2] - rings[:, 0]
    is_clockwise = a[:, 0] * b[:, 1] < a[:, 1] * b[:, 0]
    return np.where(is_clockwise[:, None, None], rings[:, ::-1], rings)
