"""Which rasters overlap or touch on the ground."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from slipcli.raster.georeference import Georeference

SIDE_POINTS = 16  # along each side, which another CRS bends
SLIVER_PIXELS = 0.5  # an overlap thinner than this is a shared edge, rounded
GAP_PIXELS = 2  # rasters that are no further apart than this touch


class Placed(Protocol):
    """A raster, open or closed, or what was detected in one."""

    @property
    def georeference(self) -> Georeference | None: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...


def overlapping_pairs(rasters: Sequence[Placed]) -> list[tuple[int, int]]:
    """The positions of each two that share ground, and not just an edge. One with no georeference shares none."""
    return [pair for pair, one, other in _near_pairs(rasters) if _is_thick(one.intersection(other))]


def touching_groups(rasters: Sequence[Placed]) -> list[list[int]]:
    """Positions, grouped so that rasters which touch or overlap are together. Each raster is in one group."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(rasters)))
    for pair, one, other in _near_pairs(rasters):
        if one.distance(other) <= GAP_PIXELS:
            groups.merge(*pair)
    return sorted(map(sorted, groups.subsets()))


def border(raster: Placed) -> NDArray[np.float64]:
    """(4 * SIDE_POINTS, 2) pixels, once around it."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * [raster.width, raster.height]
    sides = np.linspace(corners[:-1], corners[1:], SIDE_POINTS, endpoint=False, axis=1)
    return np.asarray(sides.reshape(-1, 2), np.float64)


def carry(pixels: NDArray[np.float64], source: Georeference, target: Georeference) -> NDArray[np.float64]:
    """From one raster's pixels to another's."""
    return target.to_pixels(source.to_map(pixels), source.crs)


def _near_pairs(rasters: Sequence[Placed]) -> Iterator[tuple[tuple[int, int], Any, Any]]:
    """Each pair that may meet, with both footprints in the pixels of the first."""
    import shapely

    placed = {number: raster.georeference for number, raster in enumerate(rasters) if raster.georeference}
    if len(placed) < 2:
        return
    numbers = list(placed)
    frames, borders = zip(*(_in_space(rasters[number], placed[number]) for number in numbers), strict=True)
    low, high = np.min(borders, axis=1), np.max(borders, axis=1)
    margin = 0.25 * np.linalg.norm(high - low, axis=1, keepdims=True)  # for the gap, and the bulge of the globe
    low, high = low - margin, high + margin
    boxes = shapely.box(*low[:, :2].T, *high[:, :2].T)
    for a, b in sorted(shapely.STRtree(boxes).query(boxes).T.tolist()):
        if a < b and frames[a] == frames[b] and low[a, 2] <= high[b, 2] and low[b, 2] <= high[a, 2]:
            first, second = numbers[a], numbers[b]
            outline = carry(border(rasters[second]), placed[second], placed[first])
            if np.isfinite(outline).all():
                extent = shapely.box(0, 0, rasters[first].width, rasters[first].height)
                yield (first, second), extent, shapely.make_valid(shapely.Polygon(outline))


def _in_space(raster: Placed, georeference: Georeference) -> tuple[str | None, NDArray[np.float64]]:
    """Its border in three dimensions, and their frame: the earth, or else its own CRS."""
    try:
        if np.isfinite(points := georeference.earth_centred(border(raster))).all():
            return "earth", points
    except ValueError:
        pass
    return georeference.crs, np.pad(georeference.to_map(border(raster)), [(0, 0), (0, 1)])


def _is_thick(shape: Any) -> bool:
    return not shape.buffer(-SLIVER_PIXELS / 2).is_empty
