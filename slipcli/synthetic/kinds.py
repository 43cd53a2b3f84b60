"""The combinations of attributes that a category is drawn with, and how common each is."""

from collections.abc import Mapping
from itertools import product
from math import prod

from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import Prompt, parse_prompt


def combine(category: str, *groups: Mapping[str, int]) -> dict[Prompt, int]:
    """Every description that takes one entry of each group, with the product of the entries' weights."""
    dictionary = load_dictionary()
    kinds = {}
    for entries in product(*(group.items() for group in groups)):
        values, weights = zip(*entries, strict=True)
        kinds[parse_prompt(" + ".join([category, *values]), dictionary)] = prod(weights)
    return kinds
