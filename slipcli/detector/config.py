"""A detector's description."""

from typing import Literal

from pydantic import Field, PositiveFloat

from slipcli.detector.network import Network
from slipcli.modeling.config import ModelConfig, Width
from slipcli.modeling.poses import PoseCount
from slipcli.sacl.text_config import TextConfig
from slipcli.vocabulary.prompts import atomic_prompts

# A prompt scores by its parts (its category, and each value), or as its joined text, which is the paper's way.
PromptScoring = Literal["weakest", "joined"]


class DetectorConfig(ModelConfig):
    network: Network
    text: TextConfig
    embed_dim: Width
    quick_gelu: bool
    scoring: PromptScoring
    score_shifts: dict[str, float] = Field(default={})  # by category: added to its prompts' logits outside training
    scale: PositiveFloat = 1.0  # what training resized images by
    gsd: PositiveFloat | None = None  # metres per pixel, after that resizing
    # For each category, the 5th, 50th and 95th percentile of sqrt(area), in the pixels that training saw.
    object_sizes: dict[str, tuple[PositiveFloat, PositiveFloat, PositiveFloat]] = Field(default={})
    poses: PoseCount = 1  # how many flips and turns detection averages over
    min_objectness: float = Field(default=3e-4, ge=0, lt=1)  # fainter proposals skip the region head
    seen_at_a_glance: tuple[str, ...] = ()  # the categories that a look at half size was measured not to miss
    box_voting: bool = False  # an upright box becomes the mean of those that overlap it, weighted by their scores

    def taught_prompts(self) -> list[str]:
        """Each `Category + Value` that is not known to be untaught."""
        return [own for own in map(str, atomic_prompts(self.dictionary, self.categories)) if own not in self.untaught]

    def taught_parts(self) -> list[str]:
        return [*self.categories, *self.taught_prompts()]
