"""A first look at half size, which spares the ground where nothing that was asked for seems to be.

The detector itself looks. The patches that it suspects are packed side by side into one small image, and only that is
scanned at full size. A model may do so only for the categories that it was measured to see at half size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import logit

from slipcli.detector.interface import PAD_TO, AnyDetector, Regions
from slipcli.inference.answering import PromptEmbeddings
from slipcli.inference.tiles import Tile
from slipcli.raster.base import Pixels
from slipcli.structures.boxes import Floats, Ints, area, intersection, touching_pairs
from slipcli.structures.nms import Logits, nms
from slipcli.structures.seams import components
from slipcli.vocabulary.prompts import Prompt

SHRINK = 2
SUSPECT = 0.015  # a score at half size
MARGIN_PIXELS, MARGIN_OF_BOX = 16, 0.05
CELL = PAD_TO  # patches move by whole cells, so that the network's strides fall on them as in a full scan
CANVAS_STEP = 64  # the engine prepares itself anew for each size of image
WORTHWHILE = 0.7  # the most of a tile that the packed patches may come to


class Glance:
    def __init__(self, detector: AnyDetector, categories: Sequence[str]) -> None:
        self._detector, self._categories = detector, PromptEmbeddings(detector, list(map(Prompt, categories)))
        self._tiles: list[tuple[int, int]] = []  # the pixels of each, and those that were scanned at full size

    @property
    def share_spared(self) -> float:
        pixels, scanned = np.sum([(1, 1), *self._tiles], axis=0)
        return float(1 - scanned / pixels)

    def look(self, pixels: Pixels) -> tuple[Floats, Logits]:
        """The (R, 4) boxes of the regions that show at half size, and their (R, categories) logits."""
        (regions,) = self._detector.regions([np.asarray(Image.fromarray(pixels).reduce(SHRINK))])
        return np.asarray(regions.boxes).astype(float) * SHRINK, self._categories.logits(np.asarray(regions.embeddings))

    def _suspects(self, tile: Tile) -> Floats:
        """The surroundings of each, less those that are a neighbouring tile's to find."""
        boxes, logits = self.look(tile.pixels)
        best, _ = nms(boxes, logits.max(axis=1, keepdims=True), logit(SUSPECT), len(boxes))
        boxes = boxes[best]
        centres = np.tile((boxes[:, :2] + boxes[:, 2:]) / 2, 2)
        is_own = area(intersection(centres + margins(boxes), tile.core_as_seen)) > 0
        return (boxes + margins(boxes))[is_own]

    def regions(self, tile: Tile, poses: int) -> Regions[Any]:
        """As the detector's, but only of the suspect patches. A raster of one tile is scanned whole."""
        if not tile.has_neighbours:
            return self._detector.regions([tile.pixels], poses)[0]
        height, width = tile.pixels.shape[:2]
        patches = _patches(self._suspects(tile), width, height)
        places, (across, down) = _packed(patches[:, 2:] - patches[:, :2])
        is_worthwhile = across * down <= WORTHWHILE * width * height
        scanned = int(area(patches.astype(float)).sum()) if is_worthwhile else width * height
        self._tiles.append((width * height, scanned))
        if not is_worthwhile:
            return self._detector.regions([tile.pixels], poses)[0]
        if not len(patches):
            corners = np.zeros((0, 4, 2)) if self._detector.config.network.oriented else None
            return Regions(np.zeros((0, 4)), np.zeros((0, self._detector.config.embed_dim), np.float32), corners)

        canvas = np.empty((down, across, 3), np.uint8)
        canvas[:] = np.multiply(self._detector.config.mean, 255)
        for (left, top, right, bottom), (x, y) in zip(patches, places, strict=True):
            canvas[y : y + bottom - top, x : x + right - left] = tile.pixels[top:bottom, left:right]
        return _unpacked(self._detector.regions([canvas], poses)[0], patches, places)


def margins(boxes: Floats) -> Floats:
    """(N, 4) to add to boxes from the look, whose edges are rough."""
    sides = MARGIN_PIXELS + MARGIN_OF_BOX * (boxes[:, 2:] - boxes[:, :2])
    return np.hstack([-sides, sides])


def _patches(boxes: Floats, width: int, height: int) -> Ints:
    """Rectangles of whole cells that hold these boxes, and do not overlap."""
    cells = np.hstack([np.floor(boxes[:, :2] / CELL), np.ceil(boxes[:, 2:] / CELL)])
    patches = (cells * CELL).clip(0, [width, height, width, height])
    while len((pairs := touching_pairs(patches))[0]):
        labels = components(*pairs, len(patches))
        groups = [patches[labels == label] for label in np.unique(labels)]
        patches = np.array([[*group[:, :2].min(axis=0), *group[:, 2:].max(axis=0)] for group in groups])
    return np.asarray(patches, np.int64)


def _packed(sizes: Ints) -> tuple[Ints, tuple[int, int]]:
    """Each patch's corner on a canvas, and its width and height. The tallest go first, each as high as it fits."""
    cells, step = -(-sizes // CELL), CANVAS_STEP // CELL
    columns = -(-max(cells[:, 0].max(initial=1), int(np.sqrt(cells.prod(axis=1).sum()))) // step) * step
    skyline, places = np.zeros(columns, np.int64), np.zeros_like(cells)
    for number in np.argsort(-cells[:, 1], kind="stable"):
        across, down = cells[number]
        tops = np.lib.stride_tricks.sliding_window_view(skyline, across).max(axis=1)
        places[number] = x, y = tops.argmin(), tops.min()
        skyline[x : x + across] = y + down
    return places * CELL, (int(columns) * CELL, int(-(-skyline.max() // step)) * CANVAS_STEP)


def _unpacked(regions: Regions[Any], patches: Ints, places: Ints) -> Regions[Any]:
    """Each region goes back with the patch that its centre lies on."""
    boxes = np.asarray(regions.boxes)
    within = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2 - places
    rows, owners = np.nonzero(((within >= 0) & (within < patches[:, 2:] - patches[:, :2])).all(axis=2))
    shifts = (patches[:, :2] - places)[owners]
    boxes = intersection(boxes[rows] + np.tile(shifts, 2), patches[owners].astype(float))
    corners = None if regions.corners is None else np.asarray(regions.corners)[rows] + shifts[:, None]
    return Regions(boxes, np.asarray(regions.embeddings)[rows], corners)
