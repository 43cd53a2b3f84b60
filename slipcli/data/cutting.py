"""Turning an open raster and its scene into samples: whole, or as tiles."""

import io
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from slipcli.data.formats.source import ReadCounts
from slipcli.data.sample import Sample
from slipcli.raster.base import Pixels, Raster
from slipcli.raster.georeference import Georeference
from slipcli.raster.opening import open_raster
from slipcli.raster.windows import Window, check_tiling, tile_windows
from slipcli.structures.objects import CUT, Objects
from slipcli.structures.scene import Scene, fingerprint

TileFormat = Literal["png", "jpg"]

ENCODERS = 4  # threads, and so tiles in memory


def whole_sample(scene: Scene, raster: Raster, path: Path) -> Sample:
    """The file's own bytes."""
    raster.check_fits_memory()
    encoded = raster.encoded or path.read_bytes()
    raster.check_complete(encoded)
    return Sample(replace(scene, fingerprint=scene.fingerprint or fingerprint(encoded)), encoded, raster.extension)


@dataclass(frozen=True)
class Tiling:
    tile: int
    overlap: int
    format: TileFormat = "png"

    def __post_init__(self) -> None:
        check_tiling(self.tile, self.overlap)

    def windows(self, raster: Raster) -> list[Window]:
        return tile_windows(raster.width, raster.height, self.tile, self.overlap)

    def count(self, path: Path) -> int:
        with open_raster(path) as raster:
            return len(self.windows(raster))

    def samples(self, scene: Scene, raster: Raster, path: Path, tally: ReadCounts) -> Iterator[Sample]:
        """Tiles keep the scene's image id, for the caller to replace."""
        scene = replace(scene, fingerprint=scene.fingerprint or fingerprint(raster.encoded or path))
        never_whole = set(scene.objects.ids[scene.objects.flags != CUT].tolist())
        waiting: deque[Future[Sample]] = deque()
        with ThreadPoolExecutor(ENCODERS) as pool:
            for window, objects in _objects_by_window(scene.objects, self.windows(raster)):
                pixels, valid = raster.read(window)
                if not len(objects) and not valid.any():
                    tally.notes["tiles left out because they are all nodata"] += 1
                    continue
                never_whole.difference_update(objects.ids[objects.flags != CUT].tolist())
                waiting.append(pool.submit(self._encode, _tile_scene(scene, window, objects), pixels))
                if len(waiting) > ENCODERS:
                    yield waiting.popleft().result()
            yield from (tile.result() for tile in waiting)
        tally.dropped["cut by every tile, so only an ignore region (raise --overlap or --tile)"] += len(never_whole)

    def _encode(self, scene: Scene, pixels: Pixels) -> Sample:
        file = io.BytesIO()
        if self.format == "png":
            Image.fromarray(pixels).save(file, "PNG", compress_level=1)
        else:
            Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
        return Sample(scene, file.getvalue(), self.format)


def _objects_by_window(objects: Objects, windows: list[Window]) -> Iterator[tuple[Window, Objects]]:
    for (top, height), row in groupby(windows, lambda window: (window.y, window.height)):
        in_row = objects[(objects.boxes[:, 1] < top + height) & (objects.boxes[:, 3] > top)]
        for window in row:
            is_near = (in_row.boxes[:, 0] < window.x + window.width) & (in_row.boxes[:, 2] > window.x)
            shown = in_row[is_near].in_window(*window).rounded()
            yield window, shown[np.all(shown.sizes > 0, axis=1)]


def _tile_scene(scene: Scene, window: Window, objects: Objects) -> Scene:
    """The scene may itself be a tile."""
    x, y = scene.offset or (0, 0)
    place = Georeference(**scene.georeference).moved(window.x, window.y).to_json() if scene.georeference else None
    return replace(
        scene,
        width=window.width,
        height=window.height,
        objects=objects,
        offset=[x + window.x, y + window.y],
        whole_size=scene.whole_size or [scene.width, scene.height],
        georeference=place,
    )
