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
from slipcli.data.perceptual_hash import hash_raster
from slipcli.data.sample import Sample
from slipcli.errors import SlipError, located, option
from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.digests import digest_raster
from slipcli.raster.georeference import Georeference
from slipcli.raster.opening import open_raster
from slipcli.raster.stretch import APPLIED
from slipcli.raster.windows import Window, check_tiling, tile_windows
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene, fingerprint

TileFormat = Literal["png", "jpg"]

ENCODERS = 4  # threads, and so tiles in memory
_FORMATS = {"png": "png", "jpg": "jpg", "jpeg": "jpg"}


def whole_sample(scene: Scene, raster: Raster, path: Path) -> Sample:
    """The file's own bytes, unless they alone would not give the same pixels and mask."""
    raster.check_fits_memory()
    if not raster.is_self_contained:
        pixels, valid = raster.read(Window(0, 0, raster.width, raster.height))
        stretch = scene.stretch and scene.stretch | {APPLIED: True}
        return _encode(replace(_identified(scene, raster, path), stretch=stretch), pixels, valid, "png")
    raster.check_intact()
    encoded = raster.encoded or path.read_bytes()
    return Sample(replace(scene, fingerprint=scene.fingerprint or fingerprint(encoded)), encoded, raster.extension)


@dataclass(frozen=True)
class Tiling:
    tile: int
    overlap: int
    format: TileFormat = "png"

    def __post_init__(self) -> None:
        check_tiling(self.tile, self.overlap)
        if (spelling := str(self.format).lower().removeprefix(".")) not in _FORMATS:
            raise SlipError(f"{option('tile_format', self.format)} is not known. Give png or jpg.")
        object.__setattr__(self, "format", _FORMATS[spelling])

    def windows(self, raster: Raster) -> list[Window]:
        return tile_windows(raster.width, raster.height, self.tile, self.overlap)

    def count(self, path: Path) -> int:
        with open_raster(path) as raster, located(path):
            return len(self.windows(raster))

    def samples(self, scene: Scene, raster: Raster, path: Path, tally: ReadCounts) -> Iterator[Sample]:
        """Tiles keep the scene's image id, for the caller to replace."""
        if raster.encoded:  # Pillow decodes some damage without a word, where GDAL raises
            raster.check_intact()
        scene = _identified(scene, raster, path)
        if scene.perceptual_hash is None:
            scene = replace(scene, perceptual_hash=hash_raster(raster))
        never_whole = set(scene.objects.ids[~scene.objects.is_cut].tolist())
        waiting: deque[Future[Sample]] = deque()
        with ThreadPoolExecutor(ENCODERS) as pool:
            for window, objects in _objects_by_window(scene.objects, self.windows(raster)):
                pixels, valid = raster.read(window)
                if not len(objects) and not valid.any():
                    tally.notes["tiles left out because they are all nodata"] += 1
                    continue
                never_whole.difference_update(objects.ids[~objects.is_cut].tolist())
                waiting.append(pool.submit(_encode, _tile_scene(scene, window, objects), pixels, valid, self.format))
                if len(waiting) > ENCODERS:
                    yield waiting.popleft().result()
            yield from (tile.result() for tile in waiting)
        tally.dropped["cut by every tile, so only an ignore region (raise the overlap or the tile)"] += len(never_whole)


def _identified(scene: Scene, raster: Raster, path: Path) -> Scene:
    """An image is known by its own bytes, under any sidecars. A VRT's bytes hold no pixels."""
    if scene.fingerprint:
        return scene
    content = digest_raster(path).encode() if raster.extension == "vrt" else raster.encoded or path
    return replace(scene, fingerprint=fingerprint(content))


def _encode(scene: Scene, pixels: Pixels, valid: Mask, format: TileFormat) -> Sample:
    """Only PNG holds a mask, as alpha."""
    file = io.BytesIO()
    if not valid.all():
        pixels, format = np.dstack([pixels, valid * np.uint8(255)]), "png"
    if format == "png":
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    else:
        Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
    return Sample(scene, file.getvalue(), format)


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
