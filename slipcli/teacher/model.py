"""The teacher: an open_clip model with its dictionary and crop settings."""

from typing import Self

import numpy as np
import torch
from open_clip import CustomTextCLIP
from torch import Tensor
from torch.nn import functional

from slipcli.modeling.devices import inference_precision
from slipcli.modeling.stored import StoredModel
from slipcli.raster.base import Pixels
from slipcli.sacl.loss import MAX_LOGIT_SCALE
from slipcli.sacl.text import encode_texts
from slipcli.teacher.config import Architecture, TeacherConfig
from slipcli.teacher.interface import AnyTeacher, Embeddings
from slipcli.vocabulary.prompts import Prompt

__all__ = ["Architecture", "Teacher", "TeacherConfig"]


class Teacher(AnyTeacher, StoredModel[TeacherConfig]):
    """A CLIP model that reads attributes off object crops. Get one with `Teacher.load(folder)`.

    Attributes:
        clip: The open_clip model.
        crop: Cuts the crops that it expects: `teacher.crop.cut(image, boxes, corners)`.
        dictionary: The categories, dimensions and values that it can be asked about.
    """

    def __init__(self, config: TeacherConfig, clip: CustomTextCLIP | None = None) -> None:
        super().__init__(config)
        self.clip = clip or config.architecture.build(config.crop.size)
        self._choice_weights: dict[str, Embeddings] = {}

    def train(self, mode: bool = True) -> Self:
        self._choice_weights.clear()
        return super().train(mode)

    def forward(self, crops: Tensor) -> Tensor:
        """Embed crops, each in the pose given.

        Args:
            crops: (N, 3, S, S) RGB on any device: uint8, or floats from 0 to 1. S is `crop.size`.

        Returns:
            (N, D) float32 unit embeddings, on the model's device.
        """
        levels = crops * 255 if crops.is_floating_point() else crops
        images = self.normalised(levels.movedim(1, -1)).movedim(-1, 1)
        features = self.clip.visual(images)
        return functional.normalize(features.float(), dim=1)

    @torch.no_grad()
    def embed_as_posed(self, crops: Pixels) -> Embeddings:
        with inference_precision(self.device):
            embeddings: Tensor = self(torch.from_numpy(np.array(crops, order="C")).movedim(-1, 1))
        return embeddings.cpu().numpy()

    @torch.no_grad()
    def choice_weights(self, category: str) -> Embeddings:
        if category not in self._choice_weights:
            names = self.dictionary.categories[category]
            prompts = [Prompt(category, ((name, value),)) for name in names for value in self.choices(category, name)]
            embeddings = encode_texts(self.clip.text, list(map(str, prompts)))
            weights = embeddings * self.clip.logit_scale.clamp(max=MAX_LOGIT_SCALE).exp()
            self._choice_weights[category] = weights.cpu().numpy()
        return self._choice_weights[category]
