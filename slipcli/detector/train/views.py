"""Random training views of an image: scaled, cropped, flipped and turned, with its objects kept in step."""

import math
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from slipcli.structures.objects import Objects
from slipcli.structures.poses import Pose
from slipcli.training.augment import Augmentation


def random_crop(
    image: Image.Image, objects: Objects, scale: float, size: int, focus: Sequence[float] | None, random: Random
) -> tuple[Image.Image, Objects]:
    """At most `size` pixels a side after scaling. It takes in the `focus` box, as far as that fits."""
    lengths, (x, y, width, height) = _random_window(image, scale, size, focus, random)
    view = image.resize(lengths, Image.Resampling.BILINEAR, (x, y, x + width, y + height))
    return view, objects.in_window(x, y, width, height).scaled(view.width / width, view.height / height)


def random_turned_crop(
    image: Image.Image, objects: Objects, scale: float, size: int, focus: Sequence[float] | None, random: Random
) -> tuple[Image.Image, Objects]:
    """The same, turned about its middle by any angle. What lies outside the image is black."""
    lengths, (x, y, width, height) = _random_window(image, scale, size, focus, random)
    middle, reach = np.array([x + width / 2, y + height / 2]), math.hypot(width, height) / 2
    start, span = np.floor(middle - reach).astype(int), math.ceil(2 * reach) + 1
    side = max(round(span * scale), 1)
    patch = image.crop((*start.tolist(), *(start + span).tolist())).resize((side, side), Image.Resampling.BILINEAR)

    angle = random.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    shift = np.divide(lengths, 2) - turn @ (middle - start) * side / span
    to_patch = np.column_stack([turn.T, -turn.T @ shift])
    view = patch.transform(lengths, Image.Transform.AFFINE, to_patch.ravel().tolist(), Image.Resampling.BICUBIC)

    in_patch = objects.moved(*-start).scaled(side / span, side / span)
    return view, in_patch.transformed(np.column_stack([turn, shift])).in_window(0, 0, *lengths)


def _random_window(
    image: Image.Image, scale: float, size: int, focus: Sequence[float] | None, random: Random
) -> tuple[tuple[int, int], tuple[int, int, float, float]]:
    """The view's width and height, and the x, y, width and height of what it shows."""
    lengths = [min(max(round(side * scale), 1), size) for side in image.size]
    spans = [min(length / scale, side) for length, side in zip(lengths, image.size, strict=True)]
    corner = []
    for axis, (span, side) in enumerate(zip(spans, image.size, strict=True)):
        start = random.uniform(focus[axis + 2] - span, focus[axis]) if focus else random.uniform(0, side - span)
        corner.append(int(min(max(start, 0), side - span)))
    return (lengths[0], lengths[1]), (corner[0], corner[1], spans[0], spans[1])


def random_pose(image: Image.Image, objects: Objects, augment: Augmentation, random: Random) -> tuple[Tensor, Objects]:
    """(H, W, 3) uint8. Mirrors and a transposition make up all the flips and quarter turns."""
    mirrors = tuple(axis for axis in (0, 1) if random.random() < 0.5 and (augment.flips or augment.turns))
    is_transposed = augment.turns and (random.random() < 0.5 if augment.flips else len(mirrors) == 1)
    pose = Pose(mirrors, is_transposed)
    pixels = pose.of_pixels(torch.from_numpy(np.array(image))).contiguous()
    return pixels, objects.transformed(pose.affine(*image.size))
