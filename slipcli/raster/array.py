"""An image that is already in memory."""

import numpy as np
from PIL import Image

from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.windows import Window


class ArrayRaster(Raster):
    name = "array"

    def __init__(self, pixels: Pixels) -> None:
        """(H, W, 3) RGB."""
        self._pixels = pixels
        self.height, self.width = pixels.shape[:2]

    def read(self, window: Window) -> tuple[Pixels, Mask]:
        x, y, width, height = window
        return self._pixels[y : y + height, x : x + width], np.ones((height, width), np.bool_)

    def overview(self, longest_side: int) -> Image.Image:
        return Image.fromarray(self._pixels).resize(self.shrunk_size(longest_side), Image.Resampling.BOX)

    def close(self) -> None:
        """Nothing is open."""
