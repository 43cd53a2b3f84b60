"""Where pixels lie on the ground."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slipcli.errors import SlipError, option
from slipcli.raster.crs import LONGITUDE_LATITUDE, full_turn, reproject

__all__ = ["LONGITUDE_LATITUDE", "Georeference", "GroundSizes", "require_georeference"]

_EARTH_CENTRED = "EPSG:4978"


class GroundSizes(NamedTuple):
    """(N,) each."""

    length: NDArray[np.float64]  # metres
    width: NDArray[np.float64]  # metres
    bearing: NDArray[np.float64]  # of the long axis, in degrees clockwise from true north, from 0 up to 180


class Georeference(NamedTuple):
    """Pixel (0, 0) is the outer corner of the first pixel. Points are arrays of shape (..., 2), x or longitude first.

    Methods that take a `crs` raise ValueError if it cannot be turned into the raster's.
    """

    crs: str | None  # "EPSG:32631" or WKT; None for a world file that names none
    transform: Sequence[float]  # a to f: map x = a * column + b * row + c, map y = d * column + e * row + f

    def to_json(self) -> dict[str, Any]:
        return {"crs": self.crs, "transform": list(self.transform)}

    def moved(self, x: float, y: float) -> "Georeference":
        """Of a window that starts at this pixel."""
        a, b, _, d, e, _ = self.transform
        c, f = self.to_map([x, y]).tolist()
        return Georeference(self.crs, [a, b, c, d, e, f])

    def scaled(self, across: float, down: float) -> "Georeference":
        """Of a copy in which one pixel spans so many of these."""
        a, b, c, d, e, f = self.transform
        return Georeference(self.crs, [a * across, b * down, c, d * across, e * down, f])

    def to_map(self, pixels: ArrayLike, crs: str | None = None) -> NDArray[np.float64]:
        """In the raster's own CRS, unless another is given. Across the antimeridian, longitudes may pass 180."""
        matrix = np.reshape(self.transform, (2, 3))
        points = np.asarray(pixels, np.float64) @ matrix[:, :2].T + matrix[:, 2]
        return reproject(points, self.crs, crs) if crs else points

    def to_pixels(self, points: ArrayLike, crs: str | None = None) -> NDArray[np.float64]:
        """Points on either side of the antimeridian land on a raster that crosses it. NaN where the CRS has none."""
        own = np.asarray(points, np.float64)
        if crs and crs != self.crs:
            own = reproject(self._on_this_side(own, crs), crs, self.crs)
        own = self._on_this_side(own, self.crs)
        matrix = np.reshape(self.transform, (2, 3))
        return np.asarray((own - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T, np.float64)

    def gsd(self, x: float, y: float) -> float | None:
        """Metres: the side of a square with this pixel's area."""
        if (steps := self._ground_steps(x, y)) is None:
            return None
        metres = np.sqrt(np.linalg.norm(np.cross(*steps)))
        return float(f"{metres:.3g}")

    def pixel_size(self, x: float, y: float) -> tuple[float, float] | None:
        """Metres from this pixel to the next in its row, and to the next in its column."""
        if (steps := self._ground_steps(x, y)) is None:
            return None
        across, down = np.linalg.norm(steps, axis=1).tolist()
        return across, down

    def earth_centred(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """(..., 3) in metres. Distances are measured here, as map units may be degrees, feet or Mercator's metres."""
        points = self.to_map(pixels, LONGITUDE_LATITUDE)
        heights = np.zeros_like(points[..., :1])
        return reproject(np.concatenate([points, heights], axis=-1), LONGITUDE_LATITUDE, _EARTH_CENTRED)

    def measure(self, corners: ArrayLike) -> GroundSizes:
        """Of boxes given as (N, 4, 2) pixel corners, in order around each. NaN if the CRS is not on the globe."""
        pixels = np.asarray(corners, np.float64).reshape(-1, 4, 2)
        try:
            first, second, third, fourth = self.earth_centred(pixels).transpose(1, 0, 2)
            longitude, latitude = np.radians(self.to_map(pixels.mean(axis=1), LONGITUDE_LATITUDE)).T
        except ValueError:
            return GroundSizes(*np.full((3, len(pixels)), np.nan))
        # Each axis is the mean of two opposite sides.
        axes = np.stack([second - first + third - fourth, fourth - first + third - second]) / 2
        lengths = np.linalg.norm(axes, axis=-1)
        x, y, z = np.where((lengths[0] >= lengths[1])[:, None], axes[0], axes[1]).T
        east = y * np.cos(longitude) - x * np.sin(longitude)
        outward = x * np.cos(longitude) + y * np.sin(longitude)
        north = z * np.cos(latitude) - outward * np.sin(latitude)
        bearing = np.degrees(np.arctan2(east, north)).round(6) % 180
        return GroundSizes(lengths.max(axis=0), lengths.min(axis=0), bearing)

    def _ground_steps(self, x: float, y: float) -> NDArray[np.float64] | None:
        """(2, 3): from this pixel to the one on its right, and to the one below."""
        try:
            points = self.earth_centred([[x, y], [x + 1, y], [x, y + 1]])
        except ValueError:
            return None
        steps = points[1:] - points[0]
        return steps if np.linalg.norm(np.cross(*steps)) > 0 else None

    def _on_this_side(self, points: NDArray[np.float64], crs: str | None) -> NDArray[np.float64]:
        """Longitudes moved by whole turns, to count on from the raster's first pixel."""
        if not (turn := full_turn(crs)):
            return points
        start = np.nan_to_num(self.to_map([0, 0], crs)[0])
        middle = start + turn / 4  # rasters run east from there, and a wide one may run far
        turns = np.nan_to_num(np.round((points[..., :1] - middle) / turn))
        return np.asarray(points - turns * [turn, 0])


def require_georeference(name: str, georeference: Georeference | None, need: str) -> Georeference:
    """One with a CRS. `need` says what cannot be done without, as in "its detections cannot go on a map"."""
    if georeference is None:
        lack = "no georeference, or only RPCs or ground control points that no affine transform fits"
        raise SlipError(f"{name} has {lack}, so {need}. Georeference it first, with gdal_translate or gdalwarp.")
    if georeference.crs is None:
        mend = f"Name it, as in {option('crs', 'EPSG:32631')}, or put a .prj file beside the image."
        raise SlipError(f"{name} has a georeference that names no CRS, so {need}. {mend}")
    return georeference
