"""Random training views of an image: scaled, cropped, flipped and turned, with its objects kept in step."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
from PIL import Image

from slipcli.structures.objects import Objects
from slipcli.training.augment import Augmentation

_MIRRORS = (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)


def random_crop(
    image: Image.Image, objects: Objects, scale: float, size: int, focus: Sequence[float] | None, random: Random
) -> tuple[Image.Image, Objects]:
    """At most `size` pixels a side after scaling. It takes in the `focus` box, as far as that fits."""
    lengths = [min(max(round(side * scale), 1), size) for side in image.size]
    spans = [min(length / scale, side) for length, side in zip(lengths, image.size, strict=True)]
    corner = []
    for axis, (span, side) in enumerate(zip(spans, image.size, strict=True)):
        start = random.uniform(focus[axis + 2] - span, focus[axis]) if focus else random.uniform(0, side - span)
        corner.append(int(min(max(start, 0), side - span)))
    (x, y), (width, height) = corner, spans
    view = image.resize((lengths[0], lengths[1]), Image.Resampling.BILINEAR, (x, y, x + width, y + height))
    return view, objects.in_window(x, y, width, height).scaled(view.width / width, view.height / height)


def random_pose(
    image: Image.Image, objects: Objects, augment: Augmentation, random: Random
) -> tuple[Image.Image, Objects]:
    """Mirrors and a transposition make up all the flips and quarter turns."""
    mirrored = [random.random() < 0.5 and (augment.flips or augment.turns) for _ in _MIRRORS]
    is_odd = mirrored[0] != mirrored[1]
    transposed = augment.turns and (random.random() < 0.5 if augment.flips else is_odd)
    boxes = objects.boxes.copy()
    for axis, mirror in enumerate(_MIRRORS):
        if mirrored[axis]:
            image = image.transpose(mirror)
            boxes[:, [axis, axis + 2]] = image.size[axis] - boxes[:, [axis + 2, axis]]
    if transposed:
        image, boxes = image.transpose(Image.Transpose.TRANSPOSE), boxes[:, [1, 0, 3, 2]]
    return image, replace(objects, boxes=boxes, corners=np.full_like(objects.corners, np.nan))
