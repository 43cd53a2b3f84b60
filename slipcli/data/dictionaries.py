"""One dictionary for data sets that were packed with several."""

from collections.abc import Sequence

from slipcli.data.dataset import Dataset
from slipcli.errors import SlipError, located
from slipcli.vocabulary.dictionary import Dictionary, Dimensions
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import read_prompt

_MEND = "Pack the data with one dictionary."


def united_dictionary(datasets: Sequence[Dataset]) -> Dictionary | None:
    """All of their categories, dimensions and values, unless two give one name different meanings."""
    remembering = [data for data in datasets if data.dictionary]
    if not remembering:
        return None
    united = Dictionary({})
    for data in remembering:
        with located(data.path):
            united = union(united, data.dictionary or united)
    for data in datasets:
        has_other_labels = any(read_prompt(" + ".join(label), united)[1] for label in data.labelled)
        if has_other_labels and not data.dictionary:
            with located(data.path):
                united = union(united, load_dictionary())
    return united


def union(first: Dictionary, second: Dictionary) -> Dictionary:
    meanings = {fold(alias): name for alias, name in first.aliases.items()}
    for alias, name in second.aliases.items():
        if fold(earlier := meanings.get(fold(alias), name)) != fold(name):
            raise SlipError(f"One dictionary takes '{alias}' for '{name}', and another for '{earlier}'. {_MEND}")
    first = first.with_categories(second.categories)
    for category, dimensions in second.categories.items():
        for dimension, values in dimensions.items():
            for value in values:
                _check_dimension(first, first.category(category), dimension, value)
    categories, unknown = (
        _added(first, first.categories, second.categories),
        _added(first, first.unknown, second.unknown),
    )
    return Dictionary(categories, second.aliases | first.aliases, unknown)


def _check_dimension(dictionary: Dictionary, category: str, dimension: str, value: str) -> None:
    found = dictionary.find_value(category, value)
    if found and found[0] != dictionary.find_dimension(category, dimension):
        raise SlipError(
            f"One dictionary has {category} + {value} under {dimension}, and another under {found[0]}. {_MEND}"
        )


def _added(spelling: Dictionary, own: dict[str, Dimensions], more: dict[str, Dimensions]) -> dict[str, Dimensions]:
    result = {category: {name: list(values) for name, values in known.items()} for category, known in own.items()}
    for typed, dimensions in more.items():
        category = spelling.category(typed)
        for dimension, values in dimensions.items():
            name = spelling.find_dimension(category, dimension) or dimension
            known = result.setdefault(category, {}).setdefault(name, [])
            known += [value for value in values if value not in known and not spelling.find_value(category, value)]
    return result
