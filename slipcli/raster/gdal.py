"""Rasters of any size and depth, read by windows through GDAL."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from slipcli.errors import SlipError
from slipcli.raster.base import Mask, Pixels, Raster, unreadable
from slipcli.raster.georeference import Georeference
from slipcli.raster.stretch import apply_stretch, measure_stretch
from slipcli.raster.windows import Window

DRIVERS = {"tif": "GTiff", "jp2": "JP2OpenJPEG", "png": "PNG", "jpg": "JPEG", "bmp": "BMP", "webp": "WEBP"}
CACHE_BYTES = 256 * 2**20
SURVEY_SIDE = 1024  # of the thinned copy that the stretch is measured on
MAX_SIDE = 500_000

_RGB = ("red", "green", "blue")


class GdalRaster(Raster):
    def __init__(self, source: Path | bytes, name: str, extension: str, wanted: Mapping[str, Any]) -> None:
        """`wanted` holds as much of a stretch as is already settled: bands, nodata, low and high."""
        self.name, self.extension = name, extension
        with ExitStack() as stack, _gdal(name):
            if isinstance(source, bytes):
                self._file = stack.enter_context(rasterio.MemoryFile(source)).open(DRIVERS[extension])
            else:
                self._file = rasterio.open(source.absolute(), driver=DRIVERS[extension])
            stack.callback(self._file.close)
            self.width, self.height = self._file.width, self._file.height
            if (orientation := self._file.tags().get("EXIF_Orientation", "")).isdecimal():
                self.orientation = int(orientation)
            self._choose(wanted)
            self._handles = stack.pop_all()
        self.georeference = _georeference(self._file)
        if isinstance(source, Path) and not (self.georeference and self.georeference.crs):
            self.georeference = sidecar_georeference(source, extension)

    def read(self, window: Window) -> tuple[Pixels, Mask]:
        with _gdal(self.name):
            return self._to_rgb(*self._read(window=rasterio.windows.Window(*window)))

    def overview(self, longest_side: int) -> Image.Image:
        smoothing = Resampling.nearest if self._palette is not None else Resampling.average
        with _gdal(self.name):
            bands, valid = self._read(out_shape=self.shrunk_size(longest_side)[::-1], resampling=smoothing)
        return Image.fromarray(self._to_rgb(bands, valid)[0])

    def close(self) -> None:
        self._handles.close()

    def _choose(self, wanted: Mapping[str, Any]) -> None:
        file = self._file
        if max(self.width, self.height) > MAX_SIDE:
            raise SlipError(f"{self.name} is longer than {MAX_SIDE:,} pixels, the limit for a side. Split it.")
        if "complex" in file.dtypes[0]:
            raise SlipError(f"{self.name} holds complex numbers. Convert it to amplitude first.")
        bands = list(wanted.get("bands") or _colour_bands(file))
        if len(bands) not in (1, 3) or not set(bands) <= set(file.indexes):
            raise SlipError(f"{self.name} has {file.count} band(s). Give --bands one or three of 1 to {file.count}.")
        self._bands = bands * (3 // len(bands))
        self._nodata = wanted.get("nodata", file.nodata)
        self._palette = _palette(file)
        self._wanted = wanted
        self._thinned = {"out_shape": self.shrunk_size(SURVEY_SIDE)[::-1]}

    @cached_property
    def stretch(self) -> dict[str, Any] | None:
        stretch = dict(self._wanted) | {"bands": self._bands}
        if self._file.dtypes[0] != "uint8" and self._palette is None and "low" not in stretch:
            with _gdal(self.name):
                stretch |= measure_stretch(*self._read(**self._thinned), self._nodata)
        return stretch if self._wanted or "low" in stretch else None

    @cached_property
    def _alpha(self) -> int | None:
        """GDAL calls any fourth band alpha. A true one is mostly opaque where it is not empty; infrared is not."""
        last: int = self._file.count
        if self._file.colorinterp[-1] != ColorInterp.alpha or last in self._bands:
            return None
        values = self._file.read(last, **self._thinned)
        return last if 2 * np.isin(values, (255, 65535)).sum() > np.count_nonzero(values) else None

    def _read(self, **where: Any) -> tuple[NDArray[Any], Mask]:
        bands = self._file.read(self._bands, **where)
        valid = np.isfinite(bands).all(axis=0) if bands.dtype.kind == "f" else np.ones(bands.shape[1:], np.bool_)
        if self._nodata is not None:
            valid &= (bands != self._nodata).any(axis=0)
        if self._alpha:
            valid &= self._file.read(self._alpha, **where) > 0
        elif self._file.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            valid &= self._file.read_masks(1, **where) > 0
        return bands, np.asarray(valid)

    def _to_rgb(self, bands: NDArray[Any], valid: Mask) -> tuple[Pixels, Mask]:
        if self._palette is not None:
            bands = self._palette[:, bands[0]]
        elif self.stretch and "low" in self.stretch:
            bands = apply_stretch(bands, self.stretch["low"], self.stretch["high"])
        return np.stack(list(bands if valid.all() else bands * valid), axis=-1), valid


def sidecar_georeference(path: Path, extension: str) -> Georeference | None:
    """From a world file or `.aux.xml`. No pixels are read here, so no mask or overview beside the file is opened."""
    with _gdal(str(path), sidecars=True), rasterio.open(path.absolute(), driver=DRIVERS[extension]) as file:
        return _georeference(file)


@contextmanager
def _gdal(name: str, *, sidecars: bool = False) -> Iterator[None]:
    # GDAL would open a `.msk` or `.ovr` file with any driver, and some drivers fetch URLs.
    siblings = "TRUE" if sidecars else "EMPTY_DIR"
    settings = {"GDAL_DISABLE_READDIR_ON_OPEN": siblings, "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE"}
    try:
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, **settings), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            yield
    except RasterioError as error:
        raise unreadable(name, error.__cause__ or error) from None


def _georeference(file: Any) -> Georeference | None:
    if file.transform.is_identity or file.transform.is_degenerate:
        return None
    return Georeference(file.crs.to_string() if file.crs else None, list(file.transform[:6]))


def _colour_bands(file: Any) -> Sequence[int]:
    for names in ([str(text).lower() for text in file.descriptions], [kind.name for kind in file.colorinterp]):
        if set(_RGB) <= set(names):
            return [names.index(colour) + 1 for colour in _RGB]
    return [1, 2, 3] if file.count >= 3 else [1]


def _palette(file: Any) -> Pixels | None:
    """(3, entries)."""
    if file.colorinterp[0] != ColorInterp.palette:
        return None
    colours = file.colormap(1)
    entries = range(np.iinfo(file.dtypes[0]).max + 1)
    return np.array([colours.get(entry, (0, 0, 0))[:3] for entry in entries], np.uint8).T
