"""Square crops around objects. A centre crop of the box itself would cut the ends off a ship."""

import math
from random import Random

import numpy as np
from PIL import Image, ImageDraw
from pydantic import Field

from slipcli.modeling.poses import PoseCount
from slipcli.raster.base import Pixels
from slipcli.settings import Settings
from slipcli.structures.objects import Floats

MIN_SURROUNDINGS = 0.2  # kept around an oriented object, as a share of its sides, since no outline is exact
_UNIT_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


class CropSettings(Settings):
    size: int = Field(default=224, ge=1, le=4096)
    context: float = Field(default=0.2, ge=0, le=16)  # added to the box's longer side, as a share of it
    margin: float = Field(default=0, ge=0, le=4096)  # pixels added as well, which leave small objects looking small
    poses: PoseCount = 1  # flips and turns of a crop whose embeddings are averaged in use
    # An object with corners lies along the crop, with its neighbours blacked out. A recipe that leaves this open gets
    # it if its data has corners. Version 1 teachers have no such setting, and take no notice of corners.
    oriented: bool | None = None

    def cut(self, image: Image.Image, boxes: Floats, corners: Floats | None = None) -> Pixels:
        """(N, size, size, 3) crops of (N, 4) boxes, with (N, 4, 2) corners or NaN. Beyond the image they are black."""
        crops = np.empty((len(boxes), self.size, self.size, 3), np.uint8)
        for row, box in enumerate(boxes):
            if corners is not None and self.follows(corners[row]):
                crops[row] = np.asarray(self._along(image, corners[row]))
            else:
                crops[row] = np.asarray(_square(image, *self._centre_and_side(box), self.size))
        return crops

    def follows(self, corners: Floats) -> bool:
        return bool(self.oriented) and not np.isnan(corners).any()

    def cut_at_random(
        self,
        image: Image.Image,
        box: Floats,
        jitter: float,
        angle: float,
        random: Random,
        corners: Floats | None = None,
    ) -> Image.Image:
        """A crop that is moved and zoomed by up to `jitter` of its side, and turned by `angle` degrees."""
        shift = [random.uniform(-jitter, jitter) for _ in "xy"]
        zoom = 1 + random.uniform(-jitter, jitter)
        if corners is not None:
            return self._along(image, corners, (shift[0], shift[1]), zoom, angle)
        x, y, side = self._centre_and_side(box)
        return self._turned(image, x + side * shift[0] / 2, y + side * shift[1] / 2, side * zoom, angle)

    def _along(
        self, image: Image.Image, corners: Floats, shift: tuple[float, float] = (0, 0), zoom: float = 1, turn: float = 0
    ) -> Image.Image:
        """One oriented object, with its long axis level before the `turn`."""
        heading = _heading(corners)
        levelled = corners @ _rotation(heading)
        low, high = levelled.min(axis=0), levelled.max(axis=0)
        centre = (low + high) / 2 @ _rotation(-heading)
        _, _, side = self._centre_and_side(np.concatenate([low, high]))
        offset = side * np.array(shift) / 2
        x, y = (centre + offset).tolist()
        crop = self._turned(image, x, y, side * zoom, heading + turn)
        kept = np.maximum(high - low, 1) * (1 + max(self.context, MIN_SURROUNDINGS))
        outline = (_UNIT_SQUARE * kept) @ _rotation(turn) - offset @ _rotation(heading + turn)
        mask = Image.new("1", crop.size)
        ImageDraw.Draw(mask).polygon(((outline / (side * zoom) + 0.5) * self.size).ravel().tolist(), fill=1)
        return Image.composite(crop, Image.new("RGB", crop.size), mask)

    def _turned(self, image: Image.Image, x: float, y: float, side: float, angle: float) -> Image.Image:
        reach = abs(math.sin(math.radians(angle))) + abs(math.cos(math.radians(angle)))
        border = round(self.size * (reach - 1) / 2)
        outer = self.size + 2 * border
        turned = _square(image, x, y, side * outer / self.size, outer).rotate(angle, Image.Resampling.BILINEAR)
        return turned.crop((border, border, outer - border, outer - border))

    def _centre_and_side(self, box: Floats) -> tuple[float, float, float]:
        left, top, right, bottom = box.tolist()
        side = max(right - left, bottom - top, 1) * (1 + self.context) + self.margin
        return (left + right) / 2, (top + bottom) / 2, side


def _heading(corners: Floats) -> float:
    """Degrees clockwise from the x axis to the long axis, from -90 to 90 whichever corner comes first."""
    first, second, third, fourth = corners
    axes = (second - first + third - fourth, third - second + fourth - first)
    x, y = max(axes, key=lambda axis: math.hypot(*axis))
    return (math.degrees(math.atan2(y, x)) + 90) % 180 - 90


def _rotation(degrees: float) -> Floats:
    """Turns rows of x and y anticlockwise on the screen, as Pillow turns an image."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])


def _square(image: Image.Image, x: float, y: float, side: float, size: int) -> Image.Image:
    left, right = x - side / 2, x + side / 2
    top, bottom = y - side / 2, y + side / 2
    column, row = math.floor(left), math.floor(top)
    whole_pixels = image.crop((column, row, math.ceil(right), math.ceil(bottom)))
    exact = (left - column, top - row, right - column, bottom - row)
    return whole_pixels.resize((size, size), Image.Resampling.BICUBIC, exact)
