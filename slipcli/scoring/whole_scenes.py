"""Putting the tiles of a data set back together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slipcli.structures.boxes import envelope
from slipcli.structures.detections import Detections, best_of_each, rows_of_each
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.structures.seams import merge_tiles


class WholeScenes:
    """The images that some tiles were cut from. An image that was not tiled stands for itself."""

    def __init__(self, tiles: Sequence[Scene]) -> None:
        members: dict[object, list[int]] = {}
        for number, tile in enumerate(tiles):
            members.setdefault(number if tile.offset is None else (tile.name, tile.fingerprint), []).append(number)
        self._members = list(members.values())
        corners = np.array([tile.offset or [0, 0] for tile in tiles], np.float64).reshape(-1, 2)
        sizes = np.array([[tile.width, tile.height] for tile in tiles]).reshape(-1, 2)
        self._windows = np.hstack([corners, corners + sizes])
        self.scenes = [_whole([tiles[number] for number in numbers]) for numbers in self._members]

    def merge(self, found: Detections) -> Detections:
        """From detections in tiles to detections in `scenes`. Image numbers past the last tile name whole scenes."""
        tiles = len(self._windows)
        in_tiles, in_scenes = found[found.images < tiles], found[found.images >= tiles]
        offsets = self._windows[in_tiles.images, :2]
        in_tiles = replace(
            in_tiles, boxes=in_tiles.boxes + np.tile(offsets, 2), corners=in_tiles.corners + offsets[:, None]
        )
        rows = rows_of_each(in_tiles.images, tiles)
        merged = [replace(in_scenes, images=in_scenes.images - tiles)]
        for scene, numbers in enumerate(self._members):
            parts = (in_tiles[rows[number]].in_image(place) for place, number in enumerate(numbers))
            merged.append(merge_tiles(Detections.concatenate(list(parts)), self._windows[numbers])[0].in_image(scene))
        return Detections.concatenate(merged)


def _whole(tiles: Sequence[Scene]) -> Scene:
    """Each object once, with the box that all its views span."""
    first = tiles[0]
    if first.offset is None:
        return _unclipped(first)
    views = Objects.concatenate([tile.objects.moved(*tile.offset or (0, 0)) for tile in tiles])
    objects = views[best_of_each(views.ids, (~views.is_cut).astype(np.float64), 1)].uncut()
    places = np.searchsorted(objects.ids, views.ids)
    np.minimum.at(objects.boxes[:, :2], places, views.boxes[:, :2])
    np.maximum.at(objects.boxes[:, 2:], places, views.boxes[:, 2:])
    width, height = first.whole_size or (first.width, first.height)
    return _unclipped(replace(first, image_id=first.name, width=width, height=height, objects=objects, offset=None))


def _unclipped(scene: Scene) -> Scene:
    """The devkit's truth reaches past the image's edge where the annotated corners do."""
    extents = envelope(scene.objects.corners)
    is_past = np.hstack([extents[:, :2] < 0, extents[:, 2:] > (scene.width or np.inf, scene.height or np.inf)])
    return replace(scene, objects=replace(scene.objects, boxes=np.where(is_past, extents, scene.objects.boxes)))
