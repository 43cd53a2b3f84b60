"""The prompts of one training batch: for each object, a true view and its negatives."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from slipcli.settings import Settings
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt
from slipcli.vocabulary.views import Contrast, PromptSampler, Replacement

NO_PROMPT = -1


class PromptSettings(Settings):
    negatives: NonNegativeInt = 10
    drop: Annotated[float, Field(ge=0, le=1)] = 0.5
    shuffle: bool = True
    replace: Replacement = "one"
    long_views: PositiveInt | None = None  # the most views in a batch that are too long to be cheap; None: no limit

    def sampler(self, dictionary: Dictionary) -> PromptSampler:
        return PromptSampler(dictionary, self.negatives, self.drop, self.shuffle, self.replace)


class Described(NamedTuple):
    description: Prompt
    annotated: Sequence[str]  # the categories of the object's source


def draw_contrasts(
    sampler: PromptSampler, objects: Sequence[Described], random: Random, *, short: int, long_views: int | None
) -> list[Contrast]:
    """One contrast per object, of which at most `long_views` distinct ones have over `short` attributes.

    Objects draw in random order, so any subset and order of any object's attributes can come up. Once the limit is
    reached, an object shares a long view that is true of it, or else keeps a random `short` of its drawn attributes.
    """
    drawn: dict[int, Contrast] = {}
    long: list[Contrast] = []
    for index in random.sample(range(len(objects)), len(objects)):
        description, annotated = objects[index]
        view = sampler.view(description, random)
        if len(view.attributes) <= short or long_views is None:
            drawn[index] = sampler.contrast(view, annotated, random)
        elif len(long) < long_views:
            drawn[index] = sampler.contrast(view, annotated, random)
            long.append(drawn[index])
        elif shared := [contrast for contrast in long if description.implies(contrast.positive)]:
            contrast = random.choice(shared)
            # Other categories are negatives only in a source that annotates them.
            drawn[index] = Contrast(contrast.positive, [no for no in contrast.negatives if no.category in annotated])
        else:
            kept = sorted(random.sample(range(len(view.attributes)), short))
            shortened = Prompt(view.category, tuple(view.attributes[position] for position in kept))
            drawn[index] = sampler.contrast(shortened, annotated, random)
    return [drawn[index] for index in range(len(objects))]


def number_prompts(contrasts: Sequence[Contrast], always: Iterable[Prompt] = ()) -> tuple[list[Prompt], Tensor]:
    """The distinct prompts, and each contrast as a row of their numbers: positive, negatives, then NO_PROMPT."""
    numbers = {prompt: number for number, prompt in enumerate(always)}
    rows = [[numbers.setdefault(prompt, len(numbers)) for prompt in (yes, *noes)] for yes, noes in contrasts]
    width = max(map(len, rows), default=1)
    padded = [row + [NO_PROMPT] * (width - len(row)) for row in rows]
    return list(numbers), torch.tensor(padded, dtype=torch.long).reshape(-1, width)
