"""The gate for whole images. Embeddings hardly notice resolution, which is a property of the image anyway."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict

from slipcli.care.gate import longer_sides
from slipcli.care.rules import Floats

STRAYS, STRAY_SHARE = 2, 0.25  # so many objects of unseen sizes mean another scale, not an odd object
SHARPNESS_MARGIN = 0.95
MEASURED_OBJECTS = 16
MARGIN, REACH = 4, (12, 48)  # pixels: around an object, and from its centre at least and at most


class ImageTraits(NamedTuple):
    """The objects that a teacher read in one image."""

    categories: list[str]
    boxes: Floats
    sharpness: float


class SceneGate(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    sizes: dict[str, tuple[float, float]]  # each category's range of longer sides
    min_sharpness: float

    @classmethod
    def around(cls, traits: Sequence[ImageTraits]) -> Self:
        """It admits every one of these images."""
        sides: dict[str, list[float]] = {}
        for image_traits in traits:
            for category, side in zip(image_traits.categories, longer_sides(image_traits.boxes).tolist(), strict=True):
                sides.setdefault(category, []).append(side)
        softest = min(image_traits.sharpness for image_traits in traits if image_traits.categories)
        sizes = {category: (min(own), max(own)) for category, own in sides.items()}
        return cls(sizes=sizes, min_sharpness=SHARPNESS_MARGIN * softest)

    def admits(self, image_traits: ImageTraits) -> bool:
        sides = zip(image_traits.categories, longer_sides(image_traits.boxes).tolist(), strict=True)
        strays = [not self.sizes[name][0] <= side <= self.sizes[name][1] for name, side in sides if name in self.sizes]
        return image_traits.sharpness >= self.min_sharpness and sum(strays) < max(STRAYS, STRAY_SHARE * len(strays))


def sharpness(image: Image.Image, boxes: Floats) -> float:
    """Detail at one pixel over detail at three, around the median object: 1 for noise, near 0.11 if enlarged."""
    ratios = []
    for box in boxes[:: len(boxes) // MEASURED_OBJECTS + 1]:
        centre, reach = (box[:2] + box[2:]) / 2, np.clip((box[2:] - box[:2]).max() / 2 + MARGIN, *REACH)
        around = np.concatenate([centre - reach, centre + reach]).clip(0, image.size * 2).astype(int)
        grey = np.asarray(image.crop(tuple(around.tolist())).convert("L"), np.float32)
        ratios.append((_detail(grey, 1) / max(_detail(grey, 3), 1e-6)) ** 0.5)
    return float(np.median(ratios)) if ratios else 0.0


def _detail(grey: np.ndarray, step: int) -> float:
    """The mean squared second difference, down and across."""
    bends = (side[2 * step :] - 2 * side[step:-step] + side[: -2 * step] for side in (grey, grey.T))
    return sum(float(np.square(bend).mean()) for bend in bends if bend.size)
