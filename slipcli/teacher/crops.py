"""Square crops around objects. A centre crop of the box itself would cut the ends off a ship."""

import math
from random import Random

import numpy as np
from PIL import Image
from pydantic import NonNegativeFloat, PositiveInt

from slipcli.modeling.poses import PoseCount
from slipcli.raster.base import Pixels
from slipcli.settings import Settings
from slipcli.structures.objects import Floats


class CropSettings(Settings):
    size: PositiveInt = 224
    context: NonNegativeFloat = 0.2  # added to the box's longer side, as a share of it
    margin: NonNegativeFloat = 0.0  # pixels added as well, which leave small objects looking smaller than large ones
    poses: PoseCount = 1  # flips and turns of a crop whose embeddings are averaged in use

    def cut(self, image: Image.Image, boxes: Floats) -> Pixels:
        """(N, size, size, 3). What lies outside the image is black."""
        crops = np.empty((len(boxes), self.size, self.size, 3), np.uint8)
        for row, box in enumerate(boxes):
            crops[row] = np.asarray(_square(image, *self._centre_and_side(box), self.size))
        return crops

    def cut_at_random(
        self, image: Image.Image, box: Floats, jitter: float, angle: float, random: Random
    ) -> Image.Image:
        """A crop that is moved and zoomed by up to `jitter` of its side, and turned by `angle` degrees."""
        x, y, side = self._centre_and_side(box)
        x, y = (centre + side * random.uniform(-jitter, jitter) / 2 for centre in (x, y))
        side *= 1 + random.uniform(-jitter, jitter)
        reach = abs(math.sin(math.radians(angle))) + abs(math.cos(math.radians(angle)))
        border = round(self.size * (reach - 1) / 2)
        outer = self.size + 2 * border
        turned = _square(image, x, y, side * outer / self.size, outer).rotate(angle, Image.Resampling.BILINEAR)
        return turned.crop((border, border, outer - border, outer - border))

    def _centre_and_side(self, box: Floats) -> tuple[float, float, float]:
        left, top, right, bottom = box.tolist()
        side = max(right - left, bottom - top, 1) * (1 + self.context) + self.margin
        return (left + right) / 2, (top + bottom) / 2, side


def _square(image: Image.Image, x: float, y: float, side: float, size: int) -> Image.Image:
    left, right = x - side / 2, x + side / 2
    top, bottom = y - side / 2, y + side / 2
    column, row = math.floor(left), math.floor(top)
    whole_pixels = image.crop((column, row, math.ceil(right), math.ceil(bottom)))
    exact = (left - column, top - row, right - column, bottom - row)
    return whole_pixels.resize((size, size), Image.Resampling.BICUBIC, exact)
