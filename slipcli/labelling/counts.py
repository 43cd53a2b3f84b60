"""What a labelling job did, in a form that adds up over pieces and survives as JSON."""

from collections import Counter
from typing import Literal, Self

from pydantic import BaseModel

Outcome = Literal["written", "below_threshold", "gated", "uncertified", "existing"]


class LabelCounts(BaseModel):
    objects: int = 0  # that the teacher judged, or that the detector found
    ran_model: bool = False
    outcomes: dict[str, dict[str, Counter[Outcome]]] = {}  # by category and dimension
    bad_images: dict[int, str] = {}  # the position of each sample that was left out, and why

    def add(self, category: str, dimension: str, outcome: Outcome, count: int = 1) -> None:
        self.outcomes.setdefault(category, {}).setdefault(dimension, Counter())[outcome] += count

    def update(self, other: Self) -> None:
        """Add the counts of another piece."""
        self.objects += other.objects
        self.ran_model |= other.ran_model
        self.bad_images |= other.bad_images
        for category, dimensions in other.outcomes.items():
            for dimension, outcomes in dimensions.items():
                for outcome, count in outcomes.items():
                    self.add(category, dimension, outcome, count)
