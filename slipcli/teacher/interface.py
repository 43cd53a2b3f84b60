"""What labelling asks of a teacher, whether PyTorch or a compiled graph computes it."""

from abc import abstractmethod
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from slipcli.modeling.described import DescribedModel
from slipcli.raster.base import Pixels
from slipcli.structures.poses import POSES
from slipcli.teacher.config import TeacherConfig
from slipcli.vocabulary.dictionary import NONE

Embeddings = NDArray[np.float32]


class AnyTeacher(DescribedModel[TeacherConfig]):
    kind = "teacher"
    config_type = TeacherConfig

    def __init__(self, config: TeacherConfig) -> None:
        super().__init__(config)
        self.crop = config.crop

    @abstractmethod
    def embed_as_posed(self, crops: Pixels) -> Embeddings:
        """(N, D) unit embeddings of (N, S, S, 3) uint8 crops."""

    @abstractmethod
    def choice_weights(self, category: str) -> Embeddings:
        """(choices, D): the embeddings of `Category + Value` for each dimension in turn, over the temperature."""

    def embed(self, crops: Pixels) -> Embeddings:
        """(N, D) unit embeddings of (N, S, S, 3) uint8 crops, averaged over the model's poses."""
        if not len(crops):
            return np.empty((0, self.config.architecture.embed_dim), np.float32)
        total = np.sum([self.embed_as_posed(pose.of_pixels(crops)) for pose in POSES[: self.crop.poses]], axis=0)
        return np.asarray(total / np.linalg.norm(total, axis=1, keepdims=True))

    def choices(self, category: str, dimension: str) -> list[str]:
        """The dimension's values, and then NONE if training had such objects."""
        values = self.dictionary.categories[category][dimension]
        return [*values, NONE] if self.knows_none(category, dimension) else values

    def logits(self, embeddings: Embeddings, category: str) -> dict[str, Embeddings]:
        """For each dimension, (N, choices) logits of the prompts `Category + Value`."""
        dimensions = self.dictionary.categories[category]
        logits = np.asarray(embeddings, np.float32) @ self.choice_weights(category).T
        ends = accumulate((len(self.choices(category, name)) for name in dimensions), initial=0)
        return {name: logits[:, start:end] for name, (start, end) in zip(dimensions, pairwise(ends), strict=True)}
