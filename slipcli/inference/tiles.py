"""Cutting a raster into the tiles that the network sees, and putting their regions back on the raster."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slipcli.detector.interface import Regions, padded
from slipcli.errors import SlipError, option
from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.windows import Window, tile_windows
from slipcli.structures.boxes import Floats

MAX_TILES = 1_000_000
STRIP_PIXELS = 2**23  # the most that is read at once when a window is much larger than its tile
SQUARE_ENOUGH = 1.05  # a pixel's longer side on the ground, over its shorter
# Two tiles place one object's centre slightly apart, so each reaches this far past the middle of their overlap.
REACH_PIXELS, REACH_OF_BOX = 8, 0.1
EVERYWHERE = np.array([-np.inf, -np.inf, np.inf, np.inf])

Scales = tuple[float, float]  # along x and along y


class Tile(NamedTuple):
    window: Window
    pixels: Pixels  # resized for the network
    valid: Mask
    core: Floats = EVERYWHERE  # the box that it sees better than its neighbours do

    @property
    def core_as_seen(self) -> Floats:
        """In the pixels that the network sees."""
        scales = np.divide(self.pixels.shape[1::-1], self.window[2:])
        return np.asarray((self.core - np.tile(self.window[:2], 2)) * np.tile(scales, 2))

    @property
    def has_neighbours(self) -> bool:
        return bool(np.isfinite(self.core).any())


class TileRegions(NamedTuple):
    """A tile's regions, in the raster's pixels."""

    window: Floats  # (4,) xyxy
    boxes: Floats  # (R, 4) xyxy
    embeddings: NDArray[np.float32]  # (R, D) unit rows
    is_own: NDArray[np.bool_]  # False where a neighbouring tile has the better view
    corners: Floats | None = None  # (R, 4, 2), from an oriented detector


def pixel_aspect(raster: Raster) -> float:
    """A pixel's width on the ground over its height. At 60 degrees north, a raster in degrees has a half."""
    across, down = raster.pixel_size or (1, 1)
    return 1.0 if 1 / SQUARE_ENOUGH < across / down < SQUARE_ENOUGH else round(across / down, 2)


def scales_of(raster: Raster, scale: float) -> Scales:
    """Which make its pixels square."""
    stretch = math.sqrt(pixel_aspect(raster))
    return scale * stretch, scale / stretch


def plan_windows(raster: Raster, scales: Scales, tile: int, overlap: int) -> dict[Window, Floats]:
    """The fewest windows that cover the raster, made no larger than that needs; each with its core."""

    def needed(length: float) -> float:
        count = max(1, math.ceil((length - overlap) / (tile - overlap)))
        return (length + (count - 1) * overlap) / count

    lengths = (raster.width, raster.height)
    longest = max(*(needed(length * scale) for length, scale in zip(lengths, scales, strict=True)), overlap + 1)
    side = min(tile, padded(math.ceil(longest)))
    sides = [math.ceil(side / scale) for scale in scales]
    overlaps = [min(int(overlap / scale), own - 1) for scale, own in zip(scales, sides, strict=True)]

    across, down = map(_spans, lengths, sides, overlaps)
    if len(across) * len(down) > MAX_TILES:
        mend = f"Lower {option('overlap')} or {option('scale')}, or raise {option('tile')}."
        raise SlipError(f"{raster.name} would take {len(across) * len(down):,} tiles, over {MAX_TILES:,}. {mend}")
    return {
        Window(x, y, width, height): np.array([left, top, right, bottom])
        for y, height, top, bottom in down
        for x, width, left, right in across
    }


def _spans(length: int, side: int, overlap: int) -> list[tuple[int, int, float, float]]:
    """Along one axis: each window's start and extent, and where its core starts and ends."""
    windows = tile_windows(length, 1, side, overlap)
    limits = [-math.inf, *((a.x + a.width + b.x) / 2 for a, b in pairwise(windows)), math.inf]
    return [(window.x, window.width, *core) for window, core in zip(windows, pairwise(limits), strict=True)]


def read_tile(raster: Raster, window: Window, scales: Scales, core: Floats = EVERYWHERE) -> Tile:
    x, y, width, height = window
    # A far finer raster is first averaged down by a whole factor, strip by strip, so that it never fills the memory.
    factor = max(1, int(0.5 / max(scales)))
    rows = max(1, STRIP_PIXELS // width // factor) * factor
    strips, masks = [], []
    for top in range(0, height, rows):
        pixels, valid = raster.read(Window(x, y + top, width, min(rows, height - top)))
        strips.append(pixels if factor == 1 else np.asarray(Image.fromarray(pixels).reduce(factor)))
        masks.append(valid[::factor, ::factor].copy())

    pixels, size = np.concatenate(strips), (max(1, round(width * scales[0])), max(1, round(height * scales[1])))
    if size != (width, height):
        extent = (0, 0, width / factor, height / factor)
        pixels = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, extent))
    return Tile(window, pixels, np.concatenate(masks), core)


def place_regions(tile: Tile, regions: Regions[Any]) -> TileRegions:
    """In the raster's pixels, less the regions that lie on nodata."""
    x, y, width, height = tile.window
    origin, extent, seen = np.array([x, y]), np.array([width, height]), np.array(tile.pixels.shape[1::-1])
    shares = (np.asarray(regions.boxes).astype(float) / np.tile(seen, 2)).clip(0, 1)
    boxes = shares * np.tile(extent, 2) + np.tile(origin, 2)

    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    reach = REACH_PIXELS * extent / seen + REACH_OF_BOX * sizes
    is_own = ((centres >= tile.core[:2] - reach) & (centres <= tile.core[2:] + reach)).all(axis=1)
    keep = (sizes > 0).all(axis=1)
    if not tile.valid.all():
        keep &= _is_mostly_data(shares, tile.valid)

    corners = None if regions.corners is None else np.asarray(regions.corners)[keep] / seen * extent + origin
    window = np.array([x, y, x + width, y + height], np.float64)
    return TileRegions(window, boxes[keep], np.asarray(regions.embeddings)[keep], is_own[keep], corners)


def _is_mostly_data(shares: Floats, valid: Mask) -> Mask:
    """For boxes given as shares of the mask's sides."""
    sums = np.pad(valid.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32), (1, 0))
    left, top, right, bottom = (shares * np.tile(valid.shape[::-1], 2)).round().astype(int).T
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(2 * inside > (right - left) * (bottom - top))
