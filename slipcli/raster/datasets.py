"""Opening files with rasterio, and what they say of their place on the ground."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning

from slipcli.errors import SlipError, option
from slipcli.raster.base import unreadable
from slipcli.raster.crs import crs_name
from slipcli.raster.georeference import Georeference

CACHE_BYTES = 256 * 2**20
MAX_CONTROL_POINT_ERROR = 2  # pixels

WITH_SIDECARS = {
    "GDAL_CACHEMAX": CACHE_BYTES,
    "GDAL_DISABLE_READDIR_ON_OPEN": "FALSE",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}
ALONE = WITH_SIDECARS | {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}


@contextmanager
def gdal(name: str, settings: Mapping[str, Any]) -> Iterator[None]:
    """Goes around every call, since GDAL opens masks, overviews and sources only once it needs them."""
    try:
        with rasterio.Env(**settings):
            yield
    except Exception as error:
        if not type(error).__module__.startswith("rasterio"):  # GDAL's errors have no public class in common
            raise
        raise unreadable(name, error.__cause__ or error) from None


@contextmanager
def opening(name: str, settings: Mapping[str, Any]) -> Iterator[None]:
    # Not `catch_warnings`, which would take the filter away while another thread is still opening an image.
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")
    with gdal(name, settings):
        yield


def open_file(path: Path, driver: str) -> Any:
    return checked(rasterio.open(path.absolute(), driver=driver), str(path))


def checked(dataset: Any, name: str) -> Any:
    """GDAL would open whatever this one item of metadata names, with any driver."""
    if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
        dataset.close()
        mend = "Delete that item from its .aux.xml, or copy the image with gdal_translate."
        raise SlipError(f"The metadata of {name} names an OVERVIEW_FILE, which slip does not open. {mend}")
    return dataset


def georeference_of(dataset: Any) -> Georeference | None:
    transform, crs = dataset.transform[:6], dataset.crs
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        points, crs = dataset.gcps
        transform = _fit_control_points(points)
    if transform is None or not np.isfinite(transform).all():
        return None
    return Georeference(crs_name(crs.to_wkt(version="WKT2_2019")) if crs else None, list(transform))


def read_prj(content: bytes, name: str) -> str:
    """GIS programs save the CRS of a world file in a .prj, which GDAL does not read for images."""
    try:
        return crs_name(content.decode("utf-8-sig").strip())
    except ValueError:
        raise SlipError(f"{name} holds no CRS as WKT in UTF-8. Mend it, or name the CRS in {option('crs')}.") from None


def _fit_control_points(points: list[Any]) -> list[float] | None:
    """The affine transform, if one fits them all."""
    pixels = np.array([[point.col, point.row, 1] for point in points]).reshape(-1, 3)
    places = np.array([[point.x, point.y] for point in points]).reshape(-1, 2)
    if len(points) < 3 or not np.isfinite(np.hstack([pixels, places])).all():
        return None
    fit, _, rank, _ = np.linalg.lstsq(pixels, places)
    if rank < 3 or np.linalg.matrix_rank(fit[:2]) < 2:
        return None
    errors = np.linalg.norm((pixels @ fit - places) @ np.linalg.inv(fit[:2]), axis=1)
    return fit.T.ravel().tolist() if errors.max() <= MAX_CONTROL_POINT_ERROR else None
