"""Running the image model over a raster of any size, tile by tile."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slipcli.detector.model import PAD_TO, Detector
from slipcli.errors import SlipError
from slipcli.inference.answering import MIN_SCORE, PromptEmbeddings, TileRegions, identify
from slipcli.modeling.cpu_kernels import release_freed_memory
from slipcli.modeling.poses import POSES
from slipcli.progress import track
from slipcli.raster.array import ArrayRaster
from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.windows import Window, check_tiling, tile_windows
from slipcli.structures.objects import Floats, Objects

TILE, OVERLAP = 1024, 200  # in the pixels that the network sees
SCALES = (0.005, 16)
TILES_PER_GPU_BATCH = 8
BATCHES_BETWEEN_RELEASES = 8
STRIP_PIXELS = 2**23  # the most that is read at once when a window is much larger than its tile
# Two tiles place one object's centre slightly apart, so each reaches this far past the middle of their overlap.
REACH_PIXELS, REACH_OF_BOX = 8, 0.1


@dataclass(frozen=True)
class SlidingWindow:
    detector: Detector
    tile: int = TILE
    overlap: int = OVERLAP
    scale: float | None = None  # None: as the model was trained
    batch_size: int | None = None
    poses: int | None = None  # None: as the model's recipe said

    def __post_init__(self) -> None:
        check_tiling(self.tile, self.overlap)
        if self.poses is not None and self.poses not in range(1, len(POSES) + 1):
            raise SlipError(f"--poses is {self.poses}. Give a whole number from 1 to {len(POSES)}.")

    @property
    def pose_count(self) -> int:
        return self.poses or self.detector.config.poses

    def settings(self) -> dict[str, Any]:
        """All that shapes the regions of given pixels at a given scale."""
        model = {"model": self.detector.identity, "min_objectness": self.detector.min_objectness}
        return model | {"tile": self.tile, "overlap": self.overlap, "poses": self.pose_count}

    def scale_for(self, gsd: float | None) -> float:
        """What to resize an image by: to the ground resolution of training if both are known."""
        by_ground = gsd / self.detector.gsd if gsd and self.detector.gsd else None
        scale = next(choice for choice in (self.scale, by_ground, self.detector.scale) if choice is not None)
        if not SCALES[0] <= scale <= SCALES[1]:
            limits = f"and the limits are {SCALES[0]} and {SCALES[1]}"
            raise SlipError(f"The image would be resized by {scale:.3g}, {limits}. Give another --scale.")
        return scale

    def scan(self, raster: Raster, gsd: float | None, label: str | None = None) -> Iterator[TileRegions]:
        """The regions of each tile that has data. With a `label`, progress is shown."""
        scale = self.scale_for(gsd)
        windows = self._windows(raster, scale)
        cores = _cores(windows)
        chosen: Iterable[Window] = track(windows, label, len(windows)) if label and len(windows) > 1 else windows
        tiles = (tile for window in chosen if (tile := _read_tile(raster, window, scale)).valid.any())
        size = self.batch_size or (TILES_PER_GPU_BATCH if self.detector.device.type == "cuda" else 1)
        for number, batch in enumerate(iter(lambda: list(islice(tiles, size)), []), start=1):
            if number % BATCHES_BETWEEN_RELEASES == 0:
                release_freed_memory()
            found = self.detector.regions([tile.pixels for tile in batch], self.pose_count)
            for tile, regions in zip(batch, found, strict=True):
                yield _placed_regions(tile, regions.boxes, regions.embeddings, cores[tile.window], scale)

    def _windows(self, raster: Raster, scale: float) -> list[Window]:
        """The fewest tiles that cover the raster, made no larger than that needs."""

        def side(length: float) -> float:
            count = max(1, math.ceil((length - self.overlap) / (self.tile - self.overlap)))
            return (length + (count - 1) * self.overlap) / count

        needed = max(side(raster.width * scale), side(raster.height * scale), self.overlap + 1)
        tile = math.ceil(min(self.tile, math.ceil(needed / PAD_TO) * PAD_TO) / scale)
        return tile_windows(raster.width, raster.height, tile, min(int(self.overlap / scale), tile - 1))


def find_objects(detector: Detector, image: Pixels, gsd: float | None, min_score: float = MIN_SCORE) -> Objects:
    """Each object of an (H, W, 3) RGB image once, best first, as one of the categories that the model trained on."""
    tiles = SlidingWindow(detector).scan(ArrayRaster(image), gsd)
    found, _ = identify(
        tiles, PromptEmbeddings(detector, detector.categories), PromptEmbeddings(detector, []), min_score
    )
    rows = zip(found.boxes.tolist(), found.prompts.tolist(), found.scores.tolist(), strict=True)
    return Objects.from_records({"box": box, "category": detector.categories[n], "score": s} for box, n, s in rows)


class _Tile(NamedTuple):
    window: Window
    pixels: Pixels  # resized for the network
    valid: Mask


def _read_tile(raster: Raster, window: Window, scale: float) -> _Tile:
    x, y, width, height = window
    # A far finer raster is first averaged down by a whole factor, strip by strip, so that it never fills the memory.
    factor = max(1, int(0.5 / scale))
    rows = max(1, STRIP_PIXELS // width // factor) * factor
    strips, masks = [], []
    for top in range(0, height, rows):
        pixels, valid = raster.read(Window(x, y + top, width, min(rows, height - top)))
        strips.append(pixels if factor == 1 else np.asarray(Image.fromarray(pixels).reduce(factor)))
        masks.append(valid[::factor, ::factor].copy())
    pixels, size = np.concatenate(strips), (max(1, round(width * scale)), max(1, round(height * scale)))
    if size != (width, height):
        extent = (0, 0, width / factor, height / factor)
        pixels = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR, extent))
    return _Tile(window, pixels, np.concatenate(masks))


def _cores(windows: list[Window]) -> dict[Window, Floats]:
    """The part of each window that it sees better than its neighbours do, as a box."""

    def spans(starts: list[int], side: int) -> dict[int, tuple[float, float]]:
        limits = [-math.inf, *((a + side + b) / 2 for a, b in pairwise(starts)), math.inf]
        return dict(zip(starts, pairwise(limits), strict=True))

    across = spans(sorted({window.x for window in windows}), windows[0].width)
    down = spans(sorted({window.y for window in windows}), windows[0].height)
    return {window: np.array([across[window.x], down[window.y]]).T.ravel() for window in windows}


def _placed_regions(
    tile: _Tile, boxes: NDArray[np.float32], embeddings: NDArray[np.float32], core: Floats, scale: float
) -> TileRegions:
    """In the raster's pixels, less the regions that lie on nodata."""
    x, y, width, height = tile.window
    extent = np.array([x, y, x + width, y + height], np.float64)
    shares = (boxes.astype(np.float64) / np.tile(tile.pixels.shape[1::-1], 2)).clip(0, 1)
    placed = shares * [width, height, width, height] + [x, y, x, y]
    centres, sizes = (placed[:, :2] + placed[:, 2:]) / 2, placed[:, 2:] - placed[:, :2]
    reach = REACH_PIXELS / scale + REACH_OF_BOX * sizes
    is_own = ((centres >= core[:2] - reach) & (centres <= core[2:] + reach)).all(axis=1)
    keep = (sizes > 0).all(axis=1)
    if not tile.valid.all():
        keep &= _is_mostly_data(shares, tile.valid)
    return TileRegions(extent, placed[keep], embeddings[keep], is_own[keep])


def _is_mostly_data(shares: Floats, valid: Mask) -> Mask:
    """For boxes given as shares of the mask's sides."""
    sums = np.pad(valid.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32), (1, 0))
    left, top, right, bottom = (shares * np.tile(valid.shape[::-1], 2)).round().astype(int).T
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(2 * inside > (right - left) * (bottom - top))
