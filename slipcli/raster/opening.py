"""The one way to open an image, for packing, training and detection."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from slipcli.files import Address, Location
from slipcli.raster.base import Raster
from slipcli.raster.crs import given_crs
from slipcli.raster.plain import PlainRaster
from slipcli.raster.sidecars import sidecars_of
from slipcli.raster.signatures import HEADER_BYTES, format_of
from slipcli.raster.stretch import APPLIED
from slipcli.raster.vrt import is_vrt


def open_raster(
    source: Location | bytes,
    *,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    crs: str | None = None,
    stretch: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> AbstractContextManager[Raster]:
    """Open an image as GDAL reads it, with its sidecars. No pixel is read until it is asked for.

    Args:
        source: An image file or a VRT, an image's address from `files.location`, or an image's bytes.
        bands: One or three band numbers, from 1.
        nodata: The value of empty pixels, in place of the file's.
        crs: The CRS of a georeference that names none. One that does keeps its own.
        stretch: A recorded `Raster.stretch` to use again.
        name: What messages call the image.
    """
    name = name or ("in memory" if isinstance(source, bytes) else str(source))
    crs = given_crs(crs) if crs else None
    raster = _open(source, name, wanted_reading(bands, nodata, stretch), crs)
    raster.source = None if isinstance(source, bytes) else source
    raster.assume_crs(crs)
    return closing(raster)


def wanted_reading(
    bands: Sequence[int] | None, nodata: float | None, stretch: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """As much of a stretch as the caller has settled."""
    wanted = dict(stretch) if stretch and not stretch.get(APPLIED) else {}
    if bands:
        wanted = {"bands": list(bands)}
    if nodata is not None and math.isfinite(nodata):  # NaN and infinity are never data anyway
        wanted["nodata"] = nodata
    return wanted


def _open(source: Location | bytes, name: str, wanted: dict[str, Any], crs: str | None) -> Raster:
    extension, encoded = _identify(source, name)
    plain = PlainRaster.open(encoded, name, extension) if encoded and not wanted else None
    if plain and (isinstance(source, bytes) or (isinstance(source, Path) and not sidecars_of(source))):
        return plain
    from slipcli.raster.gdal_opening import open_bytes, open_path
    from slipcli.raster.remote import open_address

    if isinstance(source, bytes):
        return open_bytes(source, name, extension, wanted)
    if isinstance(source, Address):
        raster = open_address(source, name, extension, wanted, crs)
    else:
        raster = open_path(source, name, extension, wanted, crs)
    if plain and raster.is_self_contained:  # so it is decoded as its bytes will be in a shard
        plain.georeference = raster.georeference
        raster.close()
        return plain
    return raster


def _identify(source: Location | bytes, name: str) -> tuple[str, bytes | None]:
    """The format, and all of the bytes if it may be a plain picture."""
    if isinstance(source, Path) and is_vrt(source):
        return "vrt", None
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb", buffering=0) as file:
        extension = format_of(file.read(HEADER_BYTES), name)
        if not PlainRaster.suits(extension, file.seek(0, io.SEEK_END)):
            return extension, None
        file.seek(0)
        return extension, file.read()
