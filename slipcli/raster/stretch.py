"""Turning bands of any depth into 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Tighter than a viewer's 2 to 98, since bright ships and planes are often the last per cent of a scene.
PERCENTILES = (0.5, 99.5)


def measure_stretch(bands: NDArray[Any], valid: NDArray[np.bool_], nodata: float | None) -> dict[str, list[float]]:
    """The values of each band that become 0 and 255. `bands` is (3, H, W)."""
    # Zero in every band is the collar of a scene that declares no nodata.
    counted = valid & (bands != 0).any(axis=0)
    limits = [_limits(band[counted & (band != nodata)]) for band in bands]
    return {"low": [low for low, _ in limits], "high": [high for _, high in limits]}


def _limits(values: NDArray[Any]) -> tuple[float, float]:
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values.astype(np.float64), PERCENTILES)
    if low == high:
        low, high = values.min(), values.max()
    return (float(low), float(high)) if low < high else (float(low) - 1, float(low) + 1)


def apply_stretch(bands: NDArray[Any], low: list[float], high: list[float]) -> NDArray[np.uint8]:
    stretched = np.empty(bands.shape, np.uint8)
    for band, out, black, white in zip(bands, stretched, low, high, strict=True):
        inside = np.nan_to_num(band.astype(np.result_type(band, np.float32)), copy=False).clip(black, white)
        out[:] = (inside - black) * (255 / (white - black)) + 0.5
    return stretched
