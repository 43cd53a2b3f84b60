"""What detection asks of a detector, whether PyTorch or a compiled graph computes it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from slipcli.detector.config import DetectorConfig
from slipcli.modeling.described import DescribedModel
from slipcli.raster.base import Pixels
from slipcli.vocabulary.prompts import atomic_prompts

PAD_TO = 32
LEVELS = 5  # of the pyramid

Array = TypeVar("Array")  # a tensor, or NumPy's


def padded(length: int) -> int:
    """The side that the network sees of an image's side."""
    return (length + PAD_TO - 1) // PAD_TO * PAD_TO


class Regions(NamedTuple, Generic[Array]):
    """What may be an object in one image. None of it depends on a prompt."""

    boxes: Array  # (R, 4) xyxy pixels
    embeddings: Array  # (R, D) unit rows
    corners: Array | None = None  # (R, 4, 2), from an oriented detector


class AnyDetector(DescribedModel[DetectorConfig]):
    kind = "detector"
    config_type = DetectorConfig
    threads = 1  # that may ask for regions at once

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__(config)
        self.scale, self.gsd, self.scoring = config.scale, config.gsd, config.scoring
        self.min_objectness = config.min_objectness
        # Each category and each `Category + Value` has a stored embedding, so that asking seldom runs the text tower.
        parts = [*self.dictionary.categories, *map(str, atomic_prompts(self.dictionary, self.dictionary.categories))]
        self._part_rows = {text: row for row, text in enumerate(parts)}

    @abstractmethod
    def regions(self, images: Sequence[Pixels], poses: int = 1) -> list[Regions[Any]]:
        """Of each (H, W, 3) image at the model's scale, on the CPU."""

    @abstractmethod
    def embed_prompts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(P, D) unit rows."""

    @property
    @abstractmethod
    def inverse_temperature(self) -> float:
        """What turns the cosine of a region and a prompt into a logit."""
