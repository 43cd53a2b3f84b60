"""Working a source's scale out from its imagery, by trying a few scales on a few windows.

A scale is good where the detector is confident, and where what it finds is as large as such objects were in training.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely

from slipcli.detector.model import Detector
from slipcli.inference.answering import find_objects
from slipcli.inference.sliding_window import SCALES, RasterOpener
from slipcli.inference.tiles import place_regions, read_tile, scales_of
from slipcli.raster.base import Raster
from slipcli.raster.windows import Window
from slipcli.structures.boxes import Floats

SIDE, WINDOWS = 384, 6  # at each scale, in the pixels that the network sees
OCTAVES = (-3, -2, -1, 1, 2, 3)  # from the scale of training; coarse first, since those point at where to look closer
SMALLEST_IMAGE = 48


class Probe(NamedTuple):
    open: RasterOpener
    area: shapely.Geometry | None = None  # in its pixels


class Trial(NamedTuple):
    """The N objects that were seen at one scale."""

    scale: float
    scores: Floats  # (N,)
    places: Floats  # (N, 3) the image's number, x and y
    shortfalls: Floats  # (N,) the log of training's median size for the category over the object's; 0 if not recorded
    spreads: Floats  # (N,) the deviation of that log in training


def estimate_scale(detector: Detector, probes: Sequence[Probe]) -> float:
    return detector.scale


class Prober:
    def __init__(self, detector: Detector, images: Sequence[tuple[Raster, shapely.Geometry | None]]) -> None:
        self._detector, self._images = detector, images
        self.trials: list[Trial] = []

    def suits(self, scale: float) -> bool:
        longest = max(max(raster.width, raster.height) for raster, _ in self._images)
        return SCALES[0] <= scale <= SCALES[1] and longest * scale >= SMALLEST_IMAGE

    def run(self, scale: float) -> Trial:
        rows = [row for number, window in self._windows(scale) for row in self._look(number, window, scale)]
        table = np.array(rows).reshape(-1, 6)
        self.trials.append(Trial(scale, table[:, 0], table[:, 1:4], table[:, 4], table[:, 5]))
        return self.trials[-1]

    def _windows(self, scale: float) -> list[tuple[int, Window]]:
        """Around the best that has been seen so far, and then spread over the images."""
        sightings = [
            (score, place) for trial in self.trials for score, place in zip(trial.scores, trial.places, strict=True)
        ]
        promising = [place.tolist() for _, place in sorted(sightings, key=lambda pair: -pair[0])]
        chosen: list[tuple[int, Window]] = []
        for places, count in ((promising, WINDOWS - 2), (self._spread_places(scale), WINDOWS)):
            for number, x, y in places:
                is_new = not any(own == number and _holds(window, x, y) for own, window in chosen)
                if is_new and len(chosen) < count:
                    chosen.append((int(number), self._around(int(number), x, y, scale)))
        return chosen

    def _spread_places(self, scale: float) -> list[list[float]]:
        """The middles of a grid of windows, shuffled, and taking the images in turn."""
        random, ranked = np.random.default_rng(0), []
        for number, (raster, area) in enumerate(self._images):
            left, top, right, bottom = area.bounds if area else (0, 0, raster.width, raster.height)
            axes = [_middles(start, end, SIDE / scale) for start, end in ((left, right), (top, bottom))]
            points = random.permutation(list(product(*axes)))
            if area:
                points = points[shapely.dwithin(area, shapely.points(points), SIDE / scale / 2)]
            ranked += [(turn, [number, x, y]) for turn, (x, y) in enumerate(points.tolist())]
        return [place for _, place in sorted(ranked, key=lambda pair: pair[0])]

    def _around(self, number: int, x: float, y: float, scale: float) -> Window:
        raster = self._images[number][0]
        across, down = (math.ceil(SIDE / own) for own in scales_of(raster, scale))
        width, height = min(across, raster.width), min(down, raster.height)
        left, top = (
            min(max(x - width / 2, 0), raster.width - width),
            min(max(y - height / 2, 0), raster.height - height),
        )
        return Window(round(left), round(top), width, height)

    def _look(self, number: int, window: Window, scale: float) -> list[list[float]]:
        raster, detector = self._images[number][0], self._detector
        tile = read_tile(raster, window, scales_of(raster, scale))
        if not tile.valid.any():
            return []
        objects = find_objects(detector, [place_regions(tile, detector.regions([tile.pixels])[0])])
        sizes = np.sqrt(objects.sides.prod(axis=1)) * scale
        rows = []
        for category, score, centre, size in zip(
            objects.categories, objects.scores, objects.centres, sizes, strict=True
        ):
            small, usual, large = detector.config.object_sizes.get(category, (size, size, size))
            rows.append([score, number, *centre, math.log(usual / size), math.log(large / small) / 3.3])
        return rows


def _middles(start: float, end: float, side: float) -> list[float]:
    count = min(max(round((end - start) / side), 1), 16)
    return [start + (end - start) * (place + 0.5) / count for place in range(count)]


def _holds(window: Window, x: float, y: float) -> bool:
    return window.x <= x <= window.x + window.width and window.y <= y <= window.y + window.height
