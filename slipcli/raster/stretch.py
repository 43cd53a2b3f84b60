"""Turning bands of any depth into 8 bits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Tighter than a viewer's 2 to 98, since bright ships and planes are often the last per cent of a scene.
PERCENTILES = (0.5, 99.5)
SURVEY_SIDE = 1024  # of the thinned copy that a stretch is measured on
APPLIED = "applied"  # marks the record of a stretch that the stored pixels have been through

FILL_SHARE = 0.001  # the least of the pixels that one value must have to be a fill
FILL_GAP = 0.05  # how far it must lie from the other values, as a share of their range
MAX_FILLS = 3


def counted_values(bands: NDArray[Any], valid: NDArray[np.bool_], nodata: Sequence[float | None]) -> list[NDArray[Any]]:
    """The values with data in each of `bands`, which is (3, H, W)."""
    # Zero in every band is the collar of a scene that declares no nodata.
    counted = valid & (bands != 0).any(axis=0)
    return [band[counted & (band != empty)] for band, empty in zip(bands, nodata, strict=True)]


def measure_stretch(values: Sequence[NDArray[Any]]) -> dict[str, list[float]]:
    """The values of each band that become 0 and 255."""
    limits = [_limits(_without_fills(band.astype(np.float64))) for band in values]
    return {"low": [low for low, _ in limits], "high": [high for _, high in limits]}


def _without_fills(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A fill that nothing declares, such as -9999 or 65535, is a frequent extreme that stands apart from the rest."""
    for _ in range(MAX_FILLS):
        count = values.size
        if count and (values.min() <= 0 or values.min() == 1):  # any other darkest value may be calm water
            values = _without_lowest_fill(values)
        if count:
            values = -_without_lowest_fill(-values)
        if values.size == count:
            break
    return values


def _without_lowest_fill(values: NDArray[np.float64]) -> NDArray[np.float64]:
    lowest = values.min()
    rest = values[values != lowest]
    if not rest.size or values.size - rest.size < max(2, FILL_SHARE * values.size):
        return values
    low, high = np.percentile(rest, (2, 98))
    if low - lowest <= FILL_GAP * (high - low) or rest.min() == rest.max():
        return values
    # Resampling blends a fill into the pixels along its edge.
    return np.asarray(rest[rest >= low - (high - low)]) if low < high else rest


def _limits(values: NDArray[np.float64]) -> tuple[float, float]:
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, PERCENTILES)
    if low == high:
        low, high = values.min(), values.max()
    return (float(low), float(high)) if low < high else (float(low) - 1, float(low) + 1)


def apply_stretch(bands: NDArray[Any], low: list[float], high: list[float]) -> NDArray[np.uint8]:
    stretched = np.empty(bands.shape, np.uint8)
    for band, out, black, white in zip(bands, stretched, low, high, strict=True):
        inside = np.nan_to_num(band.astype(np.result_type(band, np.float32)), copy=False).clip(black, white)
        out[:] = (inside - black) * (255 / (white - black)) + 0.5
    return stretched
