"""From what a user names as imagery to each image's regions, scanned now or read from an index."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slipcli.data.formats.folders import IMAGE_SUFFIXES, find_images
from slipcli.errors import SlipError, located
from slipcli.files import StrPath
from slipcli.inference.answering import TileRegions
from slipcli.inference.index import IndexEntry
from slipcli.inference.sliding_window import SlidingWindow
from slipcli.raster.array import ArrayRaster
from slipcli.raster.base import Pixels, Raster
from slipcli.raster.opening import open_raster


class Scan(NamedTuple):
    scale: float
    from_index: bool
    tiles: Iterator[TileRegions]


def list_imagery(given: Iterable[StrPath | Pixels]) -> list[Path | Pixels]:
    """Folders are searched, and a file that is named twice is kept once."""
    found: dict[object, Path | Pixels] = {}
    for item in given:
        if isinstance(item, np.ndarray):
            found[len(found)] = item
            continue
        if not (path := Path(item)).exists():
            raise SlipError(f"{path} does not exist. Give an image, or a folder of images.")
        if not (paths := find_images(path) if path.is_dir() else [path]):
            raise SlipError(f"{path} holds no image. slip looks for {', '.join(sorted(IMAGE_SUFFIXES))}.")
        for path in paths:
            found.setdefault(path.resolve(), path)
    if not found:
        raise SlipError("There is nothing to detect in. Give an image, or a folder of images.")
    return list(found.values())


@dataclass(frozen=True)
class Imagery:
    """How images are read."""

    gsd: float | None = None  # overrides a raster's own
    bands: Sequence[int] | None = None
    nodata: float | None = None
    ignore_exif: bool = False
    index: Path | None = None

    def __post_init__(self) -> None:
        if self.nodata is not None and not np.isfinite(self.nodata):
            raise SlipError(f"NaN and infinity always count as nodata. Leave out --nodata {self.nodata}.")

    @contextmanager
    def open(self, source: Path | Pixels) -> Iterator[Raster]:
        if not isinstance(source, Path):
            yield ArrayRaster(source)
            return
        with open_raster(source, bands=self.bands, nodata=self.nodata) as raster:
            if raster.orientation in range(2, 9) and not self.ignore_exif:
                raise SlipError(
                    f"{source} has an EXIF rotation (orientation {raster.orientation}), so programs disagree on where "
                    "its pixels are. Save it upright, or pass --ignore-exif for boxes in the pixels as stored."
                )
            yield raster

    def scan(self, source: Path | Pixels, raster: Raster, scanner: SlidingWindow) -> Scan:
        """`raster` is the open `source`. No pixel is read until the tiles are, and none if the index has them."""
        gsd = self.gsd or (raster.gsd if scanner.detector.gsd else None)
        with located(raster.name):
            scale = scanner.scale_for(gsd)
        tiles = scanner.scan(raster, gsd, "Tiles")
        if self.index is None:
            return Scan(scale, False, tiles)
        if not isinstance(source, Path):
            raise SlipError("An index holds image files only. Save the array, or leave out the index.")
        reading = {"scale": scale, "bands": self.bands and list(self.bands), "nodata": self.nodata}
        entry = IndexEntry(self.index, source, scanner.settings() | reading)
        return Scan(scale, True, entry.read()) if entry.is_whole() else Scan(scale, False, entry.record(tiles))
