"""The prompt sampler: random true views of an object, and negatives that are known to be false."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt

Replacement = Literal["one", "any", "none"]


class Contrast(NamedTuple):
    positive: Prompt
    negatives: list[Prompt]


@dataclass(frozen=True)
class PromptSampler:
    dictionary: Dictionary
    negatives: int = 10  # at most: a short view may have fewer
    drop: float = 0.5
    shuffle: bool = True
    replace: Replacement = "one"  # how many values a negative swaps; "none" contrasts categories only

    def sample(self, description: Prompt, annotated: Sequence[str], random: Random) -> Contrast:
        """`description` has all that is known of an object; `annotated` has the categories of its source."""
        return self.contrast(self.view(description, random), annotated, random)

    def view(self, description: Prompt, random: Random) -> Prompt:
        kept = [attribute for attribute in description.without_nones().attributes if random.random() >= self.drop]
        if self.shuffle:
            random.shuffle(kept)
        return Prompt(description.category, tuple(kept))

    def contrast(self, view: Prompt, annotated: Sequence[str], random: Random) -> Contrast:
        if not view.attributes or self.replace == "none":
            others = [category for category in annotated if category != view.category]
            return Contrast(view, [Prompt(category) for category in self._choose(others, random)])
        swap = self._swap_one if self.replace == "one" else self._swap_any
        return Contrast(view, swap(view, random))

    def _swap_one(self, view: Prompt, random: Random) -> list[Prompt]:
        dimensions, attributes = self.dictionary.categories[view.category], view.attributes
        swaps = [
            (position, (dimension, other))
            for position, (dimension, value) in enumerate(attributes)
            for other in dimensions[dimension]
            if other != value
        ]
        return [
            Prompt(view.category, (*attributes[:position], swapped, *attributes[position + 1 :]))
            for position, swapped in random.sample(swaps, min(self.negatives, len(swaps)))
        ]

    def _swap_any(self, view: Prompt, random: Random) -> list[Prompt]:
        dimensions = self.dictionary.categories[view.category]
        combinations = math.prod(len(dimensions[dimension]) for dimension, _ in view.attributes)
        negatives: dict[Prompt, None] = {}
        while len(negatives) < min(self.negatives, combinations - 1):
            attributes = tuple((dimension, random.choice(dimensions[dimension])) for dimension, _ in view.attributes)
            if attributes != view.attributes:
                negatives[Prompt(view.category, attributes)] = None
        return list(negatives)

    def _choose(self, categories: list[str], random: Random) -> list[str]:
        return random.sample(categories, min(self.negatives, len(categories)))
