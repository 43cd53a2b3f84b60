"""A detector and a teacher as the same thing: something that looks at one object and scores its values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax
from torch import Tensor

from slipcli.detector.model import Detector
from slipcli.inference.answering import PromptEmbeddings, scores_of
from slipcli.inference.tiles import read_tile, scales_of
from slipcli.modeling.devices import upload
from slipcli.raster.base import Pixels, Raster
from slipcli.raster.windows import Window
from slipcli.structures.boxes import Floats
from slipcli.structures.objects import Objects
from slipcli.structures.poses import POSES, Pose
from slipcli.teacher.model import Teacher
from slipcli.vocabulary.prompts import Prompt

Numbers = NDArray[np.float32]

CONTEXT = 32  # pixels that a detector sees on each side of an object
LONGEST_OBJECT = 1024  # pixels; a longer one is shrunk, to bound the work
CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


class View(NamedTuple):
    """What a model sees of one object."""

    pixels: Pixels  # (H, W, 3)
    outline: Floats  # (4, 2): the corners of its box, in those pixels
    embed: Callable[[Tensor, Pose], Tensor]  # (H, W, 3) floats from 0 to 255 give (D,), with gradients

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.outline, axis=0), axis=1).max())


class Reader(ABC):
    model: Detector | Teacher

    @property
    @abstractmethod
    def poses(self) -> tuple[Pose, ...]:
        """Those whose embeddings the model averages."""

    @abstractmethod
    def view(self, raster: Raster, target: Objects) -> View:
        """Of the one object in `target`."""

    @abstractmethod
    def logits(self, embeddings: Numbers, category: str, dimension: str, values: list[str]) -> Numbers:
        """(N, values). They must be affine in the (N, D) embeddings."""

    @abstractmethod
    def scores(self, logits: Numbers) -> Floats:
        """Of one dimension's values."""


@dataclass
class DetectorReader(Reader):
    model: Detector
    scale: float | None = None  # by default, each object is brought to its category's usual size in training

    @property
    def poses(self) -> tuple[Pose, ...]:
        return POSES[: self.model.config.poses]

    def view(self, raster: Raster, target: Objects) -> View:
        detector, side = self.model, target.sizes.max()
        scale = min(self.scale or self._usual_scale(target), LONGEST_OBJECT / side)
        pixels, target = _surroundings(raster, target, side + 2 * CONTEXT / scale, scales_of(raster, scale))
        box = detector.geometry.from_corners(upload(target.outlines, detector.device, torch.float32))
        limits = upload(pixels.shape[1::-1], detector.device, torch.float32)

        def embed(image: Tensor, pose: Pose) -> Tensor:
            posed = detector.geometry.posed(box, pose, limits)
            embeddings: Tensor = detector.head(detector.pyramid([pose.of_pixels(image)]), [posed])[0]
            return embeddings[0]

        return View(pixels, target.outlines[0], embed)

    def logits(self, embeddings: Numbers, category: str, dimension: str, values: list[str]) -> Numbers:
        prompts = [Prompt(category, ((dimension, value),)) for value in values]
        return PromptEmbeddings(self.model, prompts, whole=True).logits(embeddings)

    def scores(self, logits: Numbers) -> Floats:
        return scores_of(logits)

    def _usual_scale(self, target: Objects) -> float:
        sizes = self.model.config.object_sizes.get(target.categories[0])
        return sizes[1] / math.sqrt(target.sizes.prod()) if sizes else self.model.scale


@dataclass
class TeacherReader(Reader):
    model: Teacher

    @property
    def poses(self) -> tuple[Pose, ...]:
        return POSES[: self.model.crop.poses]

    def view(self, raster: Raster, target: Objects) -> View:
        crop, length = self.model.crop, math.hypot(*target.sizes[0])
        scale = min(1, LONGEST_OBJECT / length)
        reach = math.sqrt(2) * (length * (1 + crop.context) + crop.margin) + 2  # of a crop at any angle
        pixels, target = _surroundings(raster, target, reach, (scale, scale))
        crop = crop.model_copy(update={"margin": crop.margin * scale})
        (pixels,) = crop.cut(Image.fromarray(pixels), target.boxes, target.corners)
        (sides,) = target.sides if crop.follows(target.corners[0]) else target.sizes
        shares = sides / (sides.max() * (1 + crop.context) + crop.margin)
        return View(pixels, crop.size * (0.5 + CORNERS * shares), self._embed)

    def _embed(self, image: Tensor, pose: Pose) -> Tensor:
        embeddings: Tensor = self.model(pose.of_pixels(image).movedim(-1, 0)[None] / 255)
        return embeddings[0]

    def logits(self, embeddings: Numbers, category: str, dimension: str, values: list[str]) -> Numbers:
        columns = list(map(self.model.choices(category, dimension).index, values))
        return self.model.logits(embeddings, category)[dimension][:, columns]

    def scores(self, logits: Numbers) -> Floats:
        return np.asarray(softmax(logits.astype(np.float64)))


def reader_of(model: Detector | Teacher, scale: float | None = None, gsd: float | None = None) -> Reader:
    """A detector takes the `scale`, or else the one that brings the image's `gsd` to its own."""
    if isinstance(model, Teacher):
        return TeacherReader(model)
    return DetectorReader(model, scale or (gsd / model.gsd if gsd and model.gsd else None))


def _surroundings(raster: Raster, target: Objects, side: float, scales: tuple[float, float]) -> tuple[Pixels, Objects]:
    """The resized square around an object, as far as the raster reaches, and the object in it."""
    left, top = np.floor(target.centres[0] - side / 2).clip(0).astype(int).tolist()
    right, bottom = np.ceil(target.centres[0] + side / 2).clip(max=(raster.width, raster.height)).astype(int).tolist()
    window = Window(left, top, right - left, bottom - top)
    pixels = read_tile(raster, window, scales).pixels
    return pixels, target.moved(-left, -top).scaled(pixels.shape[1] / window.width, pixels.shape[0] / window.height)
