"""The teacher: an open_clip model with its dictionary and crop settings."""

from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from open_clip import CustomTextCLIP
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from slipcli.modeling.config import Depth, ModelConfig, Width
from slipcli.modeling.devices import inference_precision, upload
from slipcli.modeling.stored import StoredModel
from slipcli.raster.base import Pixels
from slipcli.sacl.loss import similarity
from slipcli.sacl.text import TextConfig, encode_texts
from slipcli.settings import Settings
from slipcli.structures.poses import POSES
from slipcli.teacher.crops import CropSettings
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.prompts import Prompt

Embeddings = NDArray[np.float32]


class VisionConfig(Settings):
    """open_clip's names: a ViT, a ResNet if `layers` is a list, or a timm model."""

    layers: Depth | list[Depth] = 12
    width: Width = 768
    head_width: PositiveInt = 64
    mlp_ratio: PositiveFloat = 4.0
    patch_size: PositiveInt | None = 16
    timm_model_name: str | None = Field(default=None, pattern=r"^[\w.]+$")
    timm_pool: str = "avg"
    timm_proj: str = "linear"


class Architecture(Settings):
    embed_dim: Width
    vision_cfg: VisionConfig
    text_cfg: TextConfig
    quick_gelu: bool = False

    def build(self, image_size: int, *, pretrained_image_tower: bool = False) -> CustomTextCLIP:
        vision = self.vision_cfg.model_dump() | {"image_size": image_size}
        vision["timm_model_pretrained"] = pretrained_image_tower
        return CustomTextCLIP(self.embed_dim, vision, self.text_cfg.model_dump(), self.quick_gelu)


class TeacherConfig(ModelConfig):
    architecture: Architecture
    crop: CropSettings


class Teacher(StoredModel[TeacherConfig]):
    """A CLIP model that reads attributes off object crops. Get one with `Teacher.load(folder)`.

    Attributes:
        clip: The open_clip model.
        crop: Cuts the crops that it expects: `teacher.crop.cut(image, boxes, corners)`.
        dictionary: The categories, dimensions and values that it can be asked about.
    """

    kind = "teacher"
    config_type = TeacherConfig

    def __init__(self, config: TeacherConfig, clip: CustomTextCLIP | None = None) -> None:
        super().__init__(config)
        self.crop = config.crop
        self.clip = clip or config.architecture.build(config.crop.size)
        self._value_embeddings: dict[str, Tensor] = {}

    def train(self, mode: bool = True) -> Self:
        self._value_embeddings.clear()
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
    def embed(self, crops: Pixels) -> Embeddings:
        """(N, D) unit embeddings of (N, S, S, 3) uint8 crops, averaged over the model's poses."""
        if not len(crops):
            return np.empty((0, self.config.architecture.embed_dim), np.float32)
        pixels = upload(crops, self.device)
        with inference_precision(self.device):
            each = [self(pose.of_pixels(pixels).movedim(-1, 1)) for pose in POSES[: self.crop.poses]]
        return functional.normalize(torch.stack(each).sum(dim=0), dim=1).cpu().numpy()

    def choices(self, category: str, dimension: str) -> list[str]:
        """The dimension's values, and then NONE if training had such objects."""
        values = self.dictionary.categories[category][dimension]
        return [*values, NONE] if self.knows_none(category, dimension) else values

    @torch.no_grad()
    def logits(self, embeddings: Embeddings, category: str) -> dict[str, Embeddings]:
        """For each dimension, (N, choices) logits of the prompts `Category + Value`."""
        dimensions = {name: self.choices(category, name) for name in self.dictionary.categories[category]}
        if category not in self._value_embeddings:
            prompts = [Prompt(category, ((name, value),)) for name, values in dimensions.items() for value in values]
            self._value_embeddings[category] = encode_texts(self.clip.text, list(map(str, prompts)))
        instances = upload(np.array(embeddings), self.device)
        logits = similarity(instances, self._value_embeddings[category], self.clip.logit_scale).cpu()
        parts = logits.split([len(values) for values in dimensions.values()], dim=1) if dimensions else ()
        return {dimension: part.numpy() for dimension, part in zip(dimensions, parts, strict=True)}
