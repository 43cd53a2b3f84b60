"""The gate for whole images. Embeddings hardly notice resolution, which is a property of the image anyway."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict
from scipy.special import betaincinv

from slipcli.care.boundary import Floats
from slipcli.raster.base import Raster
from slipcli.raster.windows import Window
from slipcli.structures.instances import Instances

STRAYS, STRAY_SHARE = 2, 0.25  # so many objects of unseen sizes mean another scale, not an odd object
SHARPNESS_MARGIN = 0.95
SCALE_MARGIN = 1.25
CONFIDENT = 0.5  # a detection with a lower score is doubtful
DOUBT_MARGIN = 0.15  # over the share of doubtful detections in all of calibration, which a large image approaches
DOUBT_QUANTILE = 0.2
MEASURED_OBJECTS = 16
MARGIN, REACH = 4, (12, 48)  # pixels: around an object, and from its centre at least and at most


class ImageTraits(NamedTuple):
    """What the gate knows of one image."""

    categories: list[str]  # (N,)
    objects: Instances  # (N,) those that a teacher read, or a detector's confident detections
    sharpness: float | None  # None where there was nothing to measure
    scale: float | None = None  # that a detector scanned it at
    doubtful: int = 0  # detections that are not confident
    detections: int = 0

    @classmethod
    def of_scan(cls, found: Instances, categories: Sequence[str], raster: Raster, scale: float) -> Self:
        """From all of a detector's plausible detections."""
        best = found.boxes[np.argsort(-found.scores, kind="stable")[:MEASURED_OBJECTS]]
        windows = _windows(best, raster.width, raster.height)
        crops = [Image.fromarray(raster.read(window)[0]) for window in windows if window.width and window.height]
        doubtful = int((found.scores < CONFIDENT).sum())
        measured = cls([], Instances.empty(), _median_sharpness(crops), scale, doubtful, len(found))
        return measured.with_detections(found, categories)

    def with_detections(self, found: Instances, categories: Sequence[str]) -> Self:
        rows = np.flatnonzero(found.scores >= CONFIDENT).tolist()
        return self._replace(categories=[categories[row] for row in rows], objects=found[rows])

    @property
    def doubt(self) -> float:
        """The share of doubtful detections, taken low so that one or two of them mean little."""
        confident = self.detections - self.doubtful
        return float(betaincinv(self.doubtful, confident + 1, DOUBT_QUANTILE)) if self.doubtful else 0.0


class SceneGate(BaseModel):
    """The range of the calibration images' traits."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    sizes: dict[str, tuple[float, float]]  # each category's range of lengths
    min_sharpness: float
    scales: tuple[float, float] | None = None  # that a detector scanned at
    max_doubt: float = 1

    @classmethod
    def around(cls, images: Sequence[ImageTraits], measure: Callable[[Instances], Floats]) -> Self:
        """It admits every one of these images. `measure` gives objects' lengths."""
        lengths: dict[str, list[float]] = {}
        for traits in images:
            for category, length in zip(traits.categories, measure(traits.objects).tolist(), strict=True):
                lengths.setdefault(category, []).append(length)
        sizes = {category: (min(own), max(own)) for category, own in lengths.items()}
        softest = min((traits.sharpness for traits in images if traits.sharpness is not None), default=0)
        gate = cls(sizes=sizes, min_sharpness=SHARPNESS_MARGIN * softest)
        if scales := [traits.scale for traits in images if traits.scale is not None]:
            usual_doubt = sum(traits.doubtful for traits in images) / max(sum(t.detections for t in images), 1)
            gate.scales = min(scales), max(scales)
            gate.max_doubt = max(usual_doubt + DOUBT_MARGIN, *(traits.doubt for traits in images))
        return gate

    def objection(self, traits: ImageTraits, lengths: Floats) -> str | None:
        """Why the image is held back, or None if it is admitted."""
        if self.scales and traits.scale is not None:
            nearest = float(np.clip(traits.scale, *self.scales))
            if max(traits.scale / nearest, nearest / traits.scale) > SCALE_MARGIN:
                return f"it was scanned at scale {traits.scale:.3g}, and the nearest in calibration was {nearest:.3g}"
        objects = zip(traits.categories, lengths.tolist(), strict=True)
        known = [(self.sizes[category], length) for category, length in objects if category in self.sizes]
        strays = sum(not smallest <= length <= largest for (smallest, largest), length in known)
        if strays >= max(STRAYS, STRAY_SHARE * len(known)):
            return f"{strays:,} of its {len(known):,} objects have sizes that calibration never saw"
        if traits.sharpness is not None and traits.sharpness < self.min_sharpness:
            return "it is less sharp than any calibration image"
        if traits.doubt > self.max_doubt:
            counts = f"{traits.doubtful:,} of its {traits.detections:,} detections"
            return f"the model is unsure of {counts}, more than in any calibration image"
        return None


def sharpness(image: Image.Image, boxes: Floats) -> float:
    """Detail at one pixel over detail at three, around the median object: 1 for noise, near 0.11 if enlarged."""
    windows = _windows(boxes[:: len(boxes) // MEASURED_OBJECTS + 1], *image.size)
    return _median_sharpness([image.crop((x, y, x + width, y + height)) for x, y, width, height in windows]) or 0.0


def _windows(boxes: Floats, width: int, height: int) -> list[Window]:
    """The pixels around each box that are measured."""
    windows = []
    for box in boxes:
        centre, reach = (box[:2] + box[2:]) / 2, np.clip((box[2:] - box[:2]).max() / 2 + MARGIN, *REACH)
        around = np.concatenate([centre - reach, centre + reach]).clip(0, (width, height) * 2)
        left, top, right, bottom = around.astype(int).tolist()
        windows.append(Window(left, top, right - left, bottom - top))
    return windows


def _median_sharpness(crops: list[Image.Image]) -> float | None:
    greys = [np.asarray(crop.convert("L"), np.float32) for crop in crops]
    ratios = [(_detail(grey, 1) / max(_detail(grey, 3), 1e-6)) ** 0.5 for grey in greys]
    return float(np.median(ratios)) if ratios else None


def _detail(grey: np.ndarray, step: int) -> float:
    """The mean squared second difference, down and across."""
    bends = (side[2 * step :] - 2 * side[step:-step] + side[: -2 * step] for side in (grey, grey.T))
    return sum(float(np.square(bend).mean()) for bend in bends if bend.size)
