"""The prompts that are encoded once, ahead of training.

The set is fixed from the start rather than filled as training goes, so it is bounded and a resumed run sees the very
same embeddings. Longer prompts are encoded in the step that draws them.
"""

import math
from collections.abc import Sequence
from itertools import combinations, permutations, product

from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt


def short_prompts(dictionary: Dictionary, categories: Sequence[str], limit: int) -> list[Prompt]:
    """Every prompt up to the greatest length that `limit` allows, in every order. Single values always are."""
    prompts = [Prompt(category) for category in categories] + _of_length(dictionary, categories, 1)
    length = 2
    while 0 < (count := _count(dictionary, categories, length)) <= limit:
        prompts += _of_length(dictionary, categories, length)
        limit, length = limit - count, length + 1
    return prompts


def _of_length(dictionary: Dictionary, categories: Sequence[str], length: int) -> list[Prompt]:
    return [
        Prompt(category, tuple(zip(dimensions, values, strict=True)))
        for category in categories
        for dimensions in permutations(dictionary.categories[category], length)
        for values in product(*(dictionary.categories[category][dimension] for dimension in dimensions))
    ]


def _count(dictionary: Dictionary, categories: Sequence[str], length: int) -> int:
    sizes = ([len(values) for values in dictionary.categories[category].values()] for category in categories)
    return math.factorial(length) * sum(math.prod(chosen) for own in sizes for chosen in combinations(own, length))
