"""Looking at a few windows of a source, at one scale after another."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely

from slipcli.data.threads import mapped
from slipcli.detector.interface import AnyDetector
from slipcli.errors import SlipError
from slipcli.files import StorageError
from slipcli.inference.answering import find_objects
from slipcli.inference.tiles import Tile, place_regions, read_tile, scales_of
from slipcli.raster.base import Raster
from slipcli.raster.windows import Window
from slipcli.structures.objects import Objects

SIDE = 384  # of a window, in the pixels that the network sees
WINDOWS, PROMISING_WINDOWS = 8, 5  # at each scale: in all, and of those, around the best sightings so far
EDGE = 3
GRID = 16  # the most places that are considered along an image's side


class Place(NamedTuple):
    image: int
    x: float
    y: float


@contextmanager
def passing_over_bad_images() -> Iterator[None]:
    """The scan itself names them. A store that fails is no bad image, and must not change the scale."""
    try:
        yield
    except StorageError:
        raise
    except SlipError:
        pass


class Prober:
    def __init__(self, detector: AnyDetector, images: Sequence[tuple[Raster, shapely.Geometry | None]]) -> None:
        """Each image comes with the area to stay in, if there is one."""
        self._detector, self._images = detector, images
        self._sightings: list[tuple[float, Place]] = []

    def look(self, scale: float) -> Objects:
        """What the detector finds at this scale, with boxes in the pixels that it saw."""
        found = []
        for number, objects in mapped(partial(self._detect, scale), self._tiles(scale), self._detector.threads):
            sightings = zip(objects.scores.tolist(), objects.centres.tolist(), strict=True)
            self._sightings += [(score, Place(number, x, y)) for score, (x, y) in sightings]
            found.append(objects.scaled(scale, scale))
        return Objects.concatenate(found)

    def _tiles(self, scale: float) -> Iterator[tuple[int, Tile]]:
        """Those that have data, each with its image's number."""
        for number, window in self._windows(scale):
            with passing_over_bad_images():
                raster = self._images[number][0]
                if (tile := read_tile(raster, window, scales_of(raster, scale))).valid.any():
                    yield number, tile

    def _detect(self, scale: float, numbered: tuple[int, Tile]) -> tuple[int, Objects]:
        number, tile = numbered
        (regions,) = self._detector.regions([tile.pixels])
        placed, raster = place_regions(tile, regions), self._images[number][0]
        objects = find_objects(self._detector, [placed])

        # What the window's edge cuts looks smaller than it is.
        is_inner_edge = placed.window != (0, 0, raster.width, raster.height)
        is_at_edge = np.abs(objects.boxes - placed.window) < EDGE / scale
        return number, objects[~(is_at_edge & is_inner_edge).any(axis=1)]

    def _windows(self, scale: float) -> list[tuple[int, Window]]:
        promising = [place for _, place in sorted(self._sightings, reverse=True)]
        chosen: list[tuple[int, Window]] = []
        for places, count in ((promising, PROMISING_WINDOWS), (self._spread_places(scale), WINDOWS)):
            for place in places:
                if len(chosen) < count and not any(_shows(*own, place) for own in chosen):
                    chosen.append((place.image, self._around(place, scale)))
        return chosen

    def _spread_places(self, scale: float) -> list[Place]:
        """The middles of a grid of windows, shuffled, and taking the images in turn."""
        random, ranked = np.random.default_rng(0), []
        for number, (raster, area) in enumerate(self._images):
            left, top, right, bottom = area.bounds if area else (0, 0, raster.width, raster.height)
            axes = [_middles(start, end, SIDE / scale) for start, end in ((left, right), (top, bottom))]
            points = random.permutation(np.array(list(product(*axes))))
            if area:  # move each onto the area
                points = shapely.get_coordinates(shapely.shortest_line(area, shapely.points(points)))[::2]
            ranked += [(turn, Place(number, x, y)) for turn, (x, y) in enumerate(points.tolist())]
        return [place for _, place in sorted(ranked)]

    def _around(self, place: Place, scale: float) -> Window:
        raster = self._images[place.image][0]
        whole = np.array([raster.width, raster.height])
        size = np.minimum([math.ceil(SIDE / own) for own in scales_of(raster, scale)], whole)
        corner = np.clip([place.x, place.y] - size / 2, 0, whole - size).round().astype(int)
        return Window(*corner.tolist(), *size.tolist())


def _middles(start: float, end: float, side: float) -> list[float]:
    count = min(max(round((end - start) / side), 1), GRID)
    return [start + (end - start) * (place + 0.5) / count for place in range(count)]


def _shows(image: int, window: Window, place: Place) -> bool:
    is_inside = 0 <= place.x - window.x <= window.width and 0 <= place.y - window.y <= window.height
    return image == place.image and is_inside
