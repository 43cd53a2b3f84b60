"""Measuring which categories a detector sees at a glance. No other is ever searched for that way."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from slipcli.data.dataset import Dataset
from slipcli.data.sampling import spread
from slipcli.detector.interface import AnyDetector
from slipcli.inference.answering import scores_of
from slipcli.inference.glance import SUSPECT, Glance, margins
from slipcli.inference.probing import passing_over_bad_images
from slipcli.inference.sliding_window import OVERLAP, TILE
from slipcli.inference.tiles import plan_windows, read_tile, scales_of
from slipcli.raster.base import Pixels
from slipcli.structures.boxes import area, intersection
from slipcli.structures.objects import Objects

TILES_PER_SOURCE = 200
MIN_SIZE = 45  # of a category's median object, as the network sees it; smaller ones soon vanish in other imagery
MIN_OBJECTS, MAX_MISSED = 100, 0.005
CLEARLY = 2 * SUSPECT  # since these are objects that it trained on
COVERED = 0.95  # of an object's box

ScaleOf = Callable[[float | None], float]  # what training resized a scene of this ground resolution by


def seen_at_a_glance(detector: AnyDetector, sources: Iterable[tuple[Dataset, ScaleOf]]) -> tuple[str, ...]:
    """The large categories of which a look at half size hardly ever misses a training object."""
    sizes = detector.config.object_sizes
    large = [name for name in detector.categories if name in sizes and sizes[name][1] >= MIN_SIZE]
    glance, outcomes = Glance(detector, large), {name: list[bool]() for name in large}
    for data, scale_of in sources if large else ():
        for pixels, objects in islice(_tiles(detector, data, scale_of, large), TILES_PER_SOURCE):
            boxes, logits = glance.look(pixels)
            surroundings, scores = boxes + margins(boxes), scores_of(logits)
            for box, name in zip(objects.boxes, objects.categories, strict=True):
                covers = area(intersection(surroundings, box)) >= COVERED * area(box)
                outcomes[name].append(bool((scores[covers, large.index(name)] >= CLEARLY).any()))
    return tuple(
        name
        for name, seen in outcomes.items()
        if len(seen) >= MIN_OBJECTS and seen.count(False) <= MAX_MISSED * len(seen)
    )


def _tiles(
    detector: AnyDetector, data: Dataset, scale_of: ScaleOf, categories: list[str]
) -> Iterator[tuple[Pixels, Objects]]:
    """Those that hold whole objects of these categories, with the objects in their pixels."""
    for index in spread(range(len(data)), 4 * TILES_PER_SOURCE):
        scene = data.spelled(data.scene(index), detector.dictionary)
        objects = scene.objects[np.isin(scene.objects.categories, categories) & ~scene.objects.ignore]
        if not len(objects):
            continue
        with passing_over_bad_images(), data[index].raster() as raster:
            scales = scales_of(raster, scale_of(scene.gsd))
            for window in plan_windows(raster, scales, TILE, OVERLAP):
                shifted = objects.transformed(np.array([[1.0, 0, -window.x], [0, 1, -window.y]]))
                inside = np.flatnonzero(((shifted.boxes >= 0) & (shifted.boxes <= np.tile(window[2:], 2))).all(axis=1))
                if len(inside):
                    yield read_tile(raster, window, scales).pixels, shifted[inside].scaled(*scales)
