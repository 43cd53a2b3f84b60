"""The attribute dictionary: categories, their dimensions, and each dimension's mutually exclusive values."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from slipcli.errors import SlipError, option, suggest
from slipcli.vocabulary.names import fold

Dimensions = dict[str, list[str]]

NONE = "none of these"  # in place of a value: the object is known to have none of the dimension's values


def own_dictionary_advice() -> str:
    return f"Give a dictionary of your own with {option('dictionary')}, or as 'dictionary:' in a recipe or class map."


def plain_tree(tree: Mapping[str, Dimensions]) -> dict[str, Dimensions]:
    """With every name as plain text."""
    return {
        str(category): {str(dimension): list(map(str, values)) for dimension, values in dimensions.items()}
        for category, dimensions in tree.items()
    }


@dataclass(frozen=True)
class Dictionary:
    """Look-ups take any spelling and return the dictionary's own."""

    categories: dict[str, Dimensions]
    aliases: dict[str, str] = field(default_factory=dict)  # another spelling -> a category, dimension or value
    unknown: dict[str, Dimensions] = field(default_factory=dict)  # values that annotations use for "not known"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Raises KeyError, TypeError or AttributeError for what `to_json` did not make."""
        aliases = {str(alias): str(name) for alias, name in content.get("aliases", {}).items()}
        return cls(plain_tree(content["categories"]), aliases, plain_tree(content.get("unknown", {})))

    def with_categories(self, names: Iterable[str]) -> Self:
        """Add those of `names` that are new, as categories without attributes."""
        new: dict[str, str] = {}
        for name in names:
            if self.find_category(name) is None:
                new.setdefault(fold(name), name)
        return replace(self, categories=self.categories | {name: {} for name in new.values()})

    def find_category(self, name: str) -> str | None:
        return self._category_names.get(fold(name))

    def find_dimension(self, category: str, name: str) -> str | None:
        return self._dimension_names[category].get(fold(name))

    def find_value(self, category: str, name: str) -> tuple[str, str] | None:
        """The dimension and the value: within a category, a value belongs to one dimension."""
        return self._value_names[category].get(fold(name))

    def has_attributes(self, name: str) -> bool:
        category = self.find_category(name)
        return category is not None and bool(self.categories[category])

    def dimension_spellings(self) -> frozenset[str]:
        """Every folded name that is a dimension of some category."""
        return frozenset().union(*self._dimension_names.values())

    def category(self, name: str) -> str:
        if category := self.find_category(name):
            return category
        raise SlipError(f"'{name}' is not a category of the dictionary. {suggest(name, self.categories)}")

    def resolve(self, category: str, attributes: Mapping[str, str]) -> dict[str, str]:
        """An annotation's attributes in the dictionary's spelling and order, less those that mean "not known"."""
        dimensions = self.categories[category]
        if attributes and not dimensions:
            raise SlipError(f"{category} has attributes here, but none in the dictionary that is in use.")
        resolved: dict[str, str] = {}
        for typed_dimension, typed_value in attributes.items():
            dimension = self.find_dimension(category, typed_dimension)
            if dimension is None:
                hint = suggest(typed_dimension, dimensions)
                raise SlipError(f"'{typed_dimension}' is not a dimension of {category} in the dictionary. {hint}")
            found = (dimension, NONE) if fold(typed_value) == fold(NONE) else self.find_value(category, typed_value)
            if found and found[0] == dimension:
                if resolved.setdefault(dimension, found[1]) != found[1]:
                    raise SlipError(f"{dimension} is both '{resolved[dimension]}' and '{found[1]}'. Keep one.")
            elif "+" in typed_value:
                raise SlipError(f"{dimension} has several values, '{typed_value}'. Keep one, or none if unsure.")
            elif fold(typed_value) not in {"", *map(fold, self.unknown.get(category, {}).get(dimension, []))}:
                hint = suggest(typed_value, [*dimensions[dimension], NONE])
                if fold(typed_value) == "none":
                    hint = f"Write '{NONE}' if it has none of the values, or leave it empty if that is not known."
                raise SlipError(f"'{typed_value}' is not a value of {category} {dimension} in the dictionary. {hint}")
        return {dimension: resolved[dimension] for dimension in dimensions if dimension in resolved}

    def _spellings(self, names: Iterable[str]) -> dict[str, str]:
        own = {fold(name): name for name in names}
        return {fold(alias): own[fold(name)] for alias, name in self.aliases.items() if fold(name) in own} | own

    @cached_property
    def _category_names(self) -> dict[str, str]:
        return self._spellings(self.categories)

    @cached_property
    def _dimension_names(self) -> dict[str, dict[str, str]]:
        return {category: self._spellings(dimensions) for category, dimensions in self.categories.items()}

    @cached_property
    def _value_names(self) -> dict[str, dict[str, tuple[str, str]]]:
        return {
            category: {
                spelling: (dimension, value)
                for dimension, values in dimensions.items()
                for spelling, value in self._spellings(values).items()
            }
            for category, dimensions in self.categories.items()
        }
