"""What a training image teaches, and which prompts are known to be true or false of its objects.

G objects, P prompts, K negatives. A code is a category's number followed by a value's number for each of its
dimensions, or UNSAID where a prompt leaves the dimension out or an object's value is unknown.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.prompts import Prompt

UNSAID = -1
HAS_NONE = -2  # agrees with no value, so that every one is false of the object


class Targets(NamedTuple):
    boxes: Tensor  # (G, 4), or (G, 5) for an oriented detector
    has_shape: Tensor  # (G,) false for an upright box around an object that is oriented in an unknown way
    codes: Tensor  # (G, 1 + dimensions)
    contrasts: Tensor  # (G, 1 + K) numbers of the batch's prompts
    ignore_regions: Tensor  # (I, 4)
    annotated: Tensor  # (categories,) whether the image's source annotates each


class Codebook:
    def __init__(self, dictionary: Dictionary) -> None:
        self.categories = {category: number for number, category in enumerate(dictionary.categories)}
        self._width = 1 + max(map(len, dictionary.categories.values()))
        self._places = {
            (category, (dimension, value)): (column, number)
            for category, dimensions in dictionary.categories.items()
            for column, (dimension, values) in enumerate(dimensions.items(), start=1)
            for number, value in [*enumerate(values), (HAS_NONE, NONE)]
        }

    def encode(self, prompts: Sequence[Prompt]) -> Tensor:
        codes = [[self.categories[prompt.category]] + [UNSAID] * (self._width - 1) for prompt in prompts]
        for code, (category, attributes) in zip(codes, prompts, strict=True):
            for attribute in attributes:
                column, number = self._places[category, attribute]
                code[column] = number
        return torch.tensor(codes, dtype=torch.long).reshape(-1, self._width)


def known_answers(objects: Tensor, is_object: Tensor, prompts: Tensor, annotated: Tensor) -> tuple[Tensor, Tensor]:
    """Two (regions, P) masks, true and false, from codes. What is unknown or not annotated is in neither.

    `objects` has a code for each region, which counts only where `is_object`; the others are background.
    """
    asks = prompts != UNSAID
    agrees = objects[:, None] == prompts
    is_true = (agrees | ~asks).all(dim=2) & is_object[:, None]
    contradicts = (asks & (objects != UNSAID)[:, None] & ~agrees).any(dim=2)
    return is_true, (contradicts | ~is_object[:, None]) & annotated[prompts[:, 0]]
