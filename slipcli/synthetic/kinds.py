"""The combinations of attributes that a category is drawn with, and how common each is."""

from collections.abc import Mapping
from itertools import product
from math import prod

from slipcli.vocabulary.prompts import Prompt

Choices = Mapping[tuple[str, ...], int]  # values that go together -> their weight


def combine(category: str, groups: Mapping[tuple[str, ...], Choices]) -> dict[Prompt, int]:
    """Every description that takes one choice for each group of dimensions. An empty value does not apply."""
    dimensions = [dimension for group in groups for dimension in group]
    kinds = {}
    for choices in product(*(group.items() for group in groups.values())):
        values = [value for together, _ in choices for value in together]
        attributes = tuple(pair for pair in zip(dimensions, values, strict=True) if pair[1])
        kinds[Prompt(category, attributes)] = prod(weight for _, weight in choices)
    return kinds
