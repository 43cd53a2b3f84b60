"""The one way to open an image, for packing, training and detection."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from slipcli.raster.base import Raster, unreadable
from slipcli.raster.plain import PlainRaster

# Formats are told by their first bytes, so that no file can pose as one and point at other files or at URLs.
_SIGNATURES = {
    "jpg": (b"\xff\xd8\xff",),
    "png": (b"\x89PNG",),
    "tif": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "bmp": (b"BM",),
    "webp": (b"RIFF",),
    "jp2": (b"\0\0\0\x0cjP", b"\xff\x4f\xff\x51"),
}


def open_raster(
    source: Path | bytes,
    *,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    crs: str | None = None,
    stretch: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> AbstractContextManager[Raster]:
    """`bands` are one or three numbers from 1, and `nodata` overrides the file's. A recorded `stretch` is reused."""
    name = name or (str(source) if isinstance(source, Path) else "in memory")
    extension, encoded = _identify(source, name)
    wanted = dict(stretch or {})
    if bands:
        wanted = {"bands": list(bands)}
    if nodata is not None and math.isfinite(nodata):  # NaN and infinity are never data anyway
        wanted["nodata"] = nodata
    if encoded and not wanted and (plain := PlainRaster.open(encoded, name, extension)):
        if isinstance(source, Path):
            plain.locate(source)
        return closing(plain)
    from slipcli.raster.gdal import GdalRaster

    return closing(GdalRaster(source, name, extension, wanted))


def _identify(source: Path | bytes, name: str) -> tuple[str, bytes | None]:
    """The format, and all of the bytes if it may be a plain picture."""
    with source.open("rb", buffering=0) if isinstance(source, Path) else io.BytesIO(source) as file:
        extension = _extension(file.read(8), name)
        if not PlainRaster.suits(extension, file.seek(0, io.SEEK_END)):
            return extension, None
        file.seek(0)
        return extension, file.read()


def _extension(opening: bytes, name: str) -> str:
    for extension, signatures in _SIGNATURES.items():
        if opening.startswith(signatures):
            return extension
    raise unreadable(name, "it is not a JPEG, PNG, TIFF, BMP, WebP or JPEG 2000 file")
