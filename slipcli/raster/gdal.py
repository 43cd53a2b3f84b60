"""Rasters of any size and depth, read by windows through GDAL."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import ColorInterp, MaskFlags, Resampling

from slipcli.errors import SlipError, option
from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.datasets import gdal, georeference_of
from slipcli.raster.stretch import SURVEY_SIDE, apply_stretch, counted_values, measure_stretch
from slipcli.raster.windows import Window

MAX_SIDE = 500_000
OVERVIEW_FACTOR = 16

_RGB = ("red", "green", "blue")


class GdalRaster(Raster):
    """An open rasterio data set, read under GDAL's `settings`.

    `wanted` holds as much of a stretch as is already settled: bands, nodata, low and high.
    """

    def __init__(self, dataset: Any, name: str, wanted: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self.name, self.width, self.height = name, dataset.width, dataset.height
        self._file, self._wanted, self._settings = dataset, wanted, settings
        self.handles = ExitStack()  # what closing it closes
        if max(self.width, self.height) > MAX_SIDE:
            raise SlipError(f"{name} is longer than {MAX_SIDE:,} pixels, the limit for a side. Split it.")
        with gdal(name, settings):
            self._bands = _chosen_bands(dataset, wanted.get("bands"), name)
            self._palette = _palette(dataset, self._bands[0])
            self._bits = _bits(dataset, self._bands[0])
            self._is_inverted = dataset.get_tag_item("MINISWHITE", "IMAGE_STRUCTURE") == "YES"
            self.georeference = georeference_of(dataset)
            if (orientation := dataset.tags().get("EXIF_Orientation", "")).isdecimal():
                self.orientation = int(orientation)
        depth = np.result_type(*(dataset.dtypes[band - 1] for band in self._bands))
        self.stretched_depth = depth.name if depth != np.uint8 and self._palette is None else None

    def read(self, window: Window) -> tuple[Pixels, Mask]:
        return self._to_rgb(*self._read(window=rasterio.windows.Window(*window)))

    def overview(self, longest_side: int) -> Image.Image:
        smoothing = Resampling.nearest if self._palette is not None else Resampling.average
        bands, valid = self._read(out_shape=self.shrunk_size(longest_side)[::-1], resampling=smoothing)
        return Image.fromarray(self._to_rgb(bands, valid)[0])

    def close(self) -> None:
        self.handles.close()

    @cached_property
    def stretch(self) -> dict[str, Any] | None:
        stretch = dict(self._wanted) | {"bands": self._bands}
        if self.stretched_depth and "low" not in stretch:
            stretch |= measure_stretch(self.survey(self._survey_side))
        return stretch if self._wanted or "low" in stretch else None

    def survey(self, longest_side: int) -> list[NDArray[Any]]:
        bands, valid = self._read(out_shape=self.shrunk_size(longest_side)[::-1])
        nodata = [self._wanted.get("nodata", self._file.nodatavals[band - 1]) for band in self._bands]
        return counted_values(bands, valid, nodata)

    def interpretation(self) -> str:
        """All that turns the stored values into colours and a mask, to compare two readings of one file."""
        with gdal(self.name, self._settings):
            file, palette = self._file, None if self._palette is None else self._palette.tolist()
            masking = file.mask_flag_enums, file.nodatavals, file.tags().get("NODATA_VALUES")
            return repr([masking, file.colorinterp[-1] == ColorInterp.alpha, self._bands, palette, self._bits])

    @property
    def _survey_side(self) -> int:
        """A large raster is surveyed on a small overview, so that reading a part of it does not fetch much more."""
        longest = max(self.width, self.height)
        with gdal(self.name, self._settings):
            has_overviews = longest >= 4 * SURVEY_SIDE and self._file.overviews(self._bands[0])
        return min(SURVEY_SIDE, longest // OVERVIEW_FACTOR) if has_overviews else SURVEY_SIDE

    @cached_property
    def _alpha(self) -> int | None:
        """GDAL calls any fourth band alpha. A true one is mostly opaque where it is not empty; infrared is not."""
        last: int = self._file.count
        if self._file.colorinterp[-1] != ColorInterp.alpha or last in self._bands:
            return None
        values = self._file.read(last, out_shape=self.shrunk_size(self._survey_side)[::-1])
        is_opaque = np.isin(values, (255, 65535))
        is_blank = not values.any() and self._file.driver == "PNG"
        return last if is_blank or 2 * is_opaque.sum() > np.count_nonzero(values) else None

    def _read(self, **where: Any) -> tuple[NDArray[Any], Mask]:
        with gdal(self.name, self._settings):
            if len({self._file.dtypes[band - 1] for band in self._bands}) == 1:
                bands = self._file.read(self._bands, **where)
            else:
                bands = np.stack([self._file.read(band, **where) for band in self._bands])
            valid = self._read_mask(bands, where)
        if bands.dtype.kind == "f":
            valid &= np.isfinite(bands).all(axis=0)
        if self._palette is not None:
            valid &= self._palette[3, bands[0]] > 0
        return bands, valid

    def _read_mask(self, bands: NDArray[Any], where: dict[str, Any]) -> Mask:
        """A pixel has data if any chosen band has."""
        valid = np.ones(bands.shape[1:], np.bool_)
        flags = [set(self._file.mask_flag_enums[band - 1]) for band in self._bands]
        set_aside = {MaskFlags.all_valid, MaskFlags.alpha}
        if "nodata" in self._wanted:
            valid &= (bands != self._wanted["nodata"]).any(axis=0)
            set_aside.add(MaskFlags.nodata)
        # As in GDAL, a nodata value or a mask of the file's own wins over alpha.
        if not any(kinds & set_aside for kinds in flags):
            masked = self._bands[:1] if MaskFlags.per_dataset in flags[0] else sorted(set(self._bands))
            valid &= self._file.read_masks(masked, **where).any(axis=0)
        elif self._alpha:
            valid &= self._file.read(self._alpha, **where) > 0
        return valid

    def _to_rgb(self, bands: NDArray[Any], valid: Mask) -> tuple[Pixels, Mask]:
        if self._palette is not None:
            bands = self._palette[:3, bands[0]]
        elif self.stretch and "low" in self.stretch:
            bands = apply_stretch(bands, self.stretch["low"], self.stretch["high"])
        elif self._bits < 8:
            bands = apply_stretch(bands, [0] * 3, [2**self._bits - 1] * 3)
        if self._is_inverted and self._palette is None:
            bands = 255 - bands
        return np.stack(list(bands if valid.all() else bands * valid), axis=-1), valid


def _chosen_bands(file: Any, wanted: Sequence[int] | None, name: str) -> list[int]:
    """Three numbers, for red, green and blue."""
    bands = list(wanted or _colour_bands(file))
    if len(bands) not in (1, 3) or not set(bands) <= set(file.indexes):
        raise SlipError(f"{name} has {file.count} band(s). Give {option('bands')} one or three of 1 to {file.count}.")
    if any("complex" in file.dtypes[band - 1] for band in bands):
        raise SlipError(f"{name} holds complex numbers. Convert it to amplitude first.")
    return bands * (3 // len(bands))


def _colour_bands(file: Any) -> Sequence[int]:
    for names in ([str(text).lower() for text in file.descriptions], [kind.name for kind in file.colorinterp]):
        if set(_RGB) <= set(names):
            return [names.index(colour) + 1 for colour in _RGB]
    return [1, 2, 3] if file.count >= 3 else [1]


def _bits(file: Any, band: int) -> int:
    """Of an 8-bit band, how many are used."""
    stated = file.get_tag_item("NBITS", "IMAGE_STRUCTURE", bidx=band)
    return int(stated) if stated in tuple("1234567") else 8


def _palette(file: Any, band: int) -> Pixels | None:
    """(4, entries): red, green, blue and alpha."""
    if file.colorinterp[band - 1] != ColorInterp.palette or file.dtypes[band - 1] not in ("uint8", "uint16"):
        return None
    try:
        colours = file.colormap(band)
    except ValueError:  # a VRT may call a band a palette and give it none
        return None
    entries = range(np.iinfo(file.dtypes[band - 1]).max + 1)
    return np.array([colours.get(entry, (0, 0, 0, 255)) for entry in entries]).clip(0, 255).astype(np.uint8).T
