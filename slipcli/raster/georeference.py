"""Where pixels lie on the ground."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

LONGITUDE_LATITUDE = "OGC:CRS84"
_EARTH_CENTRED = "EPSG:4978"


class Georeference(NamedTuple):
    """Pixel (0, 0) is the outer corner of the first pixel. Points are arrays of shape (..., 2)."""

    crs: str | None  # "EPSG:32631" or WKT; None for a world file that names none
    transform: Sequence[float]  # a to f: map x = a * column + b * row + c, map y = d * column + e * row + f

    def to_json(self) -> dict[str, Any]:
        return {"crs": self.crs, "transform": list(self.transform)}

    def moved(self, x: float, y: float) -> "Georeference":
        """Of a window that starts at this pixel."""
        a, b, _, d, e, _ = self.transform
        c, f = self.to_map([x, y]).tolist()
        return Georeference(self.crs, [a, b, c, d, e, f])

    def to_map(self, pixels: ArrayLike, crs: str | None = None) -> NDArray[np.float64]:
        """In the raster's own CRS, unless another is given."""
        matrix = np.reshape(self.transform, (2, 3))
        points = np.asarray(pixels, np.float64) @ matrix[:, :2].T + matrix[:, 2]
        return _reproject(points, self.crs, crs) if crs else points

    def to_pixels(self, points: ArrayLike, crs: str | None = None) -> NDArray[np.float64]:
        matrix, own = np.reshape(self.transform, (2, 3)), np.asarray(points, np.float64)
        own = _reproject(own, crs, self.crs) if crs else own
        return np.asarray((own - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T, np.float64)

    def gsd(self, x: float, y: float) -> float | None:
        """Measured on the globe, since map units may be degrees, feet or Mercator's inflated metres."""
        try:
            steps = np.pad(self.to_map([[x, y], [x + 1, y], [x, y + 1]]), [(0, 0), (0, 1)])
            here, right, below = _reproject(steps, self.crs, _EARTH_CENTRED)
        except ValueError:
            return None
        metres = float(np.sqrt(np.linalg.norm(np.cross(right - here, below - here))))
        return float(f"{metres:.3g}") if 0 < metres < np.inf else None


def _reproject(points: NDArray[np.float64], source: str | None, target: str | None) -> NDArray[np.float64]:
    """Raises ValueError where one CRS cannot be turned into the other."""
    import rasterio
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    if not points.size or source == target:
        return points
    try:
        with rasterio.Env(PROJ_NETWORK="OFF"):
            axes = transform(source, target, *points.reshape(-1, points.shape[-1]).T)
    except CPLE_BaseError as error:
        raise ValueError(str(error)) from None
    return np.stack(axes, axis=-1).reshape(points.shape)
