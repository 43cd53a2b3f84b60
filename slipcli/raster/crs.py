"""Naming coordinate reference systems and moving points between them, by PROJ and with no network."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from slipcli.errors import SlipError, option

if TYPE_CHECKING:
    import pyproj

LONGITUDE_LATITUDE = "OGC:CRS84"


@lru_cache(maxsize=256)
def crs_name(text: str) -> str:
    """An authority's code if it means exactly this CRS, or else WKT. Raises ValueError if it is no CRS."""
    crs = _parse(text)
    # A match is fuzzy: it may have another datum, or lack this CRS's own shift to WGS 84.
    if not crs.is_bound and (match := crs.to_authority()):
        code = ":".join(match)
        if _parse(code).equals(crs, ignore_axis_order=True):
            return code
    return crs.to_wkt()


def given_crs(crs: object) -> str:
    """What a user gave: a code, WKT, a PROJ string, or a CRS of rasterio or pyproj."""
    text = crs.to_wkt() if hasattr(crs, "to_wkt") else str(crs).strip()
    try:
        return crs_name(f"EPSG:{text}" if text.isdecimal() else text)
    except ValueError:
        mend = "Give a code such as EPSG:32631, WKT or a PROJ string."
        raise SlipError(f"{option('crs', text[:80])} is no known CRS. {mend}") from None


def full_turn(crs: str | None) -> float | None:
    """360 for a CRS in degrees, 400 for one in grads, and None for one that is not geographic."""
    if crs is None or not (parsed := _parse(crs)).is_geographic:
        return None
    return round(math.tau / parsed.axis_info[0].unit_conversion_factor, 6)


def reproject(points: NDArray[np.float64], source: str | None, target: str | None) -> NDArray[np.float64]:
    """Points of shape (..., 2) or (..., 3), x or longitude first. Longitudes may pass 180 degrees.

    A point that the target cannot hold becomes NaN. Raises ValueError where one CRS cannot be turned into the other.
    """
    if not points.size or source == target:
        return points
    if source is None or target is None:
        raise ValueError("no CRS is named")
    with _offline():
        axes = _transformer(source, target).transform(*points.reshape(-1, points.shape[-1]).T)
    moved = np.column_stack(axes).reshape(points.shape)
    return np.where(np.isfinite(moved), moved, np.nan)


@lru_cache(maxsize=256)
def _parse(text: str) -> "pyproj.CRS":
    import pyproj

    try:
        with _offline():
            return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        raise ValueError(f"'{text[:80]}' is no known CRS") from None


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> "pyproj.Transformer":
    import pyproj

    try:
        return pyproj.Transformer.from_crs(_parse(source), _parse(target), always_xy=True, force_over=True)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(str(error)) from None


@contextmanager
def _offline() -> Iterator[None]:
    """A CRS may name a grid by its address."""
    from pyproj.network import is_network_enabled, set_network_enabled  # type: ignore[attr-defined]

    was_enabled = is_network_enabled()
    set_network_enabled(False)
    try:
        yield
    finally:
        set_network_enabled(was_enabled)
