"""Running the image model over rasters of any size, tile by tile."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import shapely

from slipcli.data.threads import mapped
from slipcli.detector.interface import AnyDetector, Regions, padded
from slipcli.errors import SlipError, option
from slipcli.files import StorageError
from slipcli.inference.glance import Glance
from slipcli.inference.tiles import Tile, TileRegions, place_regions, plan_windows, read_tile, scales_of
from slipcli.modeling.hardware import release_freed_memory
from slipcli.modeling.prefetching import prefetched
from slipcli.progress import track
from slipcli.raster.base import Raster
from slipcli.raster.windows import Window, check_tiling
from slipcli.structures.poses import POSES

TILE, OVERLAP = 1024, 200  # in the pixels that the network sees
SCALES = (0.005, 16)
TILES_PER_GPU_BATCH = 8
BATCHES_BETWEEN_RELEASES = 8
MAX_WAITING = 16  # entries for each tile of a batch: rasters that yield none must not pile up while it fills

Item = TypeVar("Item")
RasterOpener = Callable[[], AbstractContextManager[Raster]]


class BadImageError(SlipError):
    """One image cannot be scanned, and others still may be."""


class Scan(NamedTuple):
    """What to look at in one raster."""

    open: RasterOpener
    scale: float
    area: shapely.Geometry | None = None  # in its pixels; windows that miss it are not read


@dataclass(frozen=True)
class _Start(Generic[Item]):
    item: Item
    windows: int


@dataclass(frozen=True)
class _End:
    problem: str | None = None


@dataclass(frozen=True)
class SlidingWindow:
    detector: AnyDetector
    tile: int = TILE
    overlap: int = OVERLAP
    scale: float | None = None  # None: worked out for each source
    batch_size: int | None = None
    poses: int | None = None  # None: as the model's recipe said
    glance: Glance | None = None  # spares empty ground in rasters of several tiles

    def __post_init__(self) -> None:
        check_tiling(self.tile, self.overlap)
        if self.poses is not None and self.poses not in range(1, len(POSES) + 1):
            raise SlipError(f"{option('poses')} is {self.poses}. Give a whole number from 1 to {len(POSES)}.")
        if self.scale is not None and not SCALES[0] <= self.scale <= SCALES[1]:
            raise SlipError(f"{option('scale')} is {self.scale}. Give a number from {SCALES[0]} to {SCALES[1]}.")

    @property
    def pose_count(self) -> int:
        return self.poses or self.detector.config.poses

    def settings(self) -> dict[str, Any]:
        """All that shapes a model's scores, but the pixels."""
        return {
            "min_objectness": self.detector.min_objectness,
            "tile": self.tile,
            "overlap": self.overlap,
            "poses": self.pose_count,
            "scale": self.scale or "auto",
            "precision": self.detector.precision,
        } | ({"glance": True} if self.glance else {})

    def scan(self, raster: Raster, scale: float) -> Iterator[TileRegions]:
        """The regions of each tile that has data."""
        for _, tiles in self.scan_all([(None, Scan(lambda: nullcontext(raster), scale))]):
            yield from tiles

    def scan_all(
        self, scans: Iterable[tuple[Item, Scan]], label: str | None = None
    ) -> Iterator[tuple[Item, Iterator[TileRegions]]]:
        """Each item with its raster's regions. Batches run across rasters, and tiles are read ahead on a thread.

        The regions of a bad image raise `BadImageError`, and the next item follows. A `label` shows progress.
        """
        size = self.batch_size or (1 if self.detector.device_type == "cpu" else TILES_PER_GPU_BATCH)
        with closing(prefetched(self._read(scans), size + 2)) as tiles, closing(self._run(tiles, size)) as stream:
            for start in stream:
                if isinstance(start, _Start):  # anything else was left unread by the caller
                    regions = _until_end(stream)
                    yield start.item, track(regions, label, start.windows) if label and start.windows > 1 else regions

    def _read(self, scans: Iterable[tuple[Item, Scan]]) -> Generator[_Start[Item] | Tile | _End]:
        for item, scan in scans:
            start = None
            try:
                with scan.open() as raster:
                    scales = scales_of(raster, _checked(scan.scale, raster))
                    cores = plan_windows(raster, scales, self.tile, self.overlap)
                    windows = [window for window in cores if scan.area is None or _touches(window, scan.area)]
                    yield (start := _Start(item, len(windows)))
                    tiles = (read_tile(raster, window, scales, cores[window]) for window in windows)
                    yield from (tile for tile in tiles if tile.valid.any())
                yield _End()
            except StorageError:
                raise
            except SlipError as error:
                if start is None:
                    yield _Start(item, 0)
                yield _End(str(error))

    def _run(self, stream: Iterable[Any], size: int) -> Generator[Any]:
        """The stream, with regions in place of its tiles."""
        batches = 0
        for group in mapped(self._answered, _batched(stream, size), self.detector.threads):
            if any(isinstance(entry, TileRegions) for entry in group):
                batches += 1
                if batches % BATCHES_BETWEEN_RELEASES == 0:
                    release_freed_memory()
            yield from group

    def _answered(self, group: list[Any]) -> list[Any]:
        batch = [entry for entry in group if isinstance(entry, Tile)]
        found = iter(self._regions(batch) if batch else ())
        return [place_regions(entry, next(found)) if isinstance(entry, Tile) else entry for entry in group]

    def _regions(self, batch: list[Tile]) -> list[Regions[Any]]:
        if self.glance:
            return [self.glance.regions(tile, self.pose_count) for tile in batch]
        return self.detector.regions([tile.pixels for tile in batch], self.pose_count)


def _batched(stream: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """The stream in groups of up to `size` tiles. Padding would change their regions, so they have one shape."""
    group: list[Any] = []
    shapes: list[tuple[int, int]] = []
    for entry in stream:
        if isinstance(entry, Tile):
            if shapes and _shape(entry) != shapes[0]:
                yield group
                group, shapes = [], []
            shapes.append(_shape(entry))
        group.append(entry)
        if len(shapes) == size or len(group) >= MAX_WAITING * size:
            yield group
            group, shapes = [], []
    yield group


def _until_end(stream: Iterator[Any]) -> Iterator[TileRegions]:
    while not isinstance(entry := next(stream), _End):
        yield entry
    if entry.problem:
        raise BadImageError(entry.problem)


def _checked(scale: float, raster: Raster) -> float:
    if not SCALES[0] <= scale <= SCALES[1]:
        limits = f"and the limits are {SCALES[0]} and {SCALES[1]}"
        raise SlipError(f"{raster.name} would be resized by {scale:.3g}, {limits}. Give another {option('scale')}.")
    return scale


def _touches(window: Window, area: shapely.Geometry) -> bool:
    return bool(area.intersects(shapely.box(window.x, window.y, window.x + window.width, window.y + window.height)))


def _shape(tile: Tile) -> tuple[int, int]:
    return padded(tile.pixels.shape[0]), padded(tile.pixels.shape[1])
