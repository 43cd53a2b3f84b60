"""Augmentations that both models use. Overhead imagery has no up, so flips and turns cost nothing."""

from random import Random
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field

from slipcli.settings import Settings

Jitter = Annotated[float, Field(ge=0, lt=1)]

MAX_BLUR = 2.2  # times coarser


class Augmentation(Settings):
    flips: bool = True
    turns: bool = True
    jitter: Jitter = 0.0  # of the scale
    colour: Jitter = 0.0  # of brightness and contrast; a quarter as much for each channel
    blur: Jitter = 0.0  # the share of views that lose detail, as coarser imagery does when it is enlarged

    def blurred(self, image: Image.Image, random: Random) -> Image.Image:
        if not self.blur or random.random() >= self.blur:
            return image
        factor = random.uniform(1, MAX_BLUR)
        coarse = (max(round(image.width / factor), 1), max(round(image.height / factor), 1))
        return image.resize(coarse, Image.Resampling.BOX).resize(image.size, Image.Resampling.BILINEAR)

    def recoloured(self, image: Image.Image, random: Random) -> Image.Image:
        if not self.colour:
            return image
        brightness, contrast, *tints = (random.uniform(-self.colour, self.colour) for _ in range(5))
        levels = (np.arange(256) - 128) * (1 + contrast) + 128
        table = np.outer(1 + np.array(tints) / 4, levels * (1 + brightness))
        return image.point(table.round().clip(0, 255).astype(int).ravel().tolist())
