"""All the labels that an export can hold, and the classes that they make where a form has only classes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product

from slipcli.errors import SlipError, suggest
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import NONE, Dictionary, Dimensions
from slipcli.vocabulary.matching import FieldMatcher
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import Prompt

MAX_LISTED_CLASSES = 256  # with more combinations than this, only those that occur are classes


class LabelSpace:
    """The dictionary's dimensions and values for a data set's categories, and any others that its objects have."""

    def __init__(self, categories: Sequence[str], scenes: Iterable[Scene], dictionary: Dictionary) -> None:
        self._dictionary, self._matcher = dictionary, FieldMatcher(dictionary)
        self._spelling = cache(self._respelled)
        self._occurring = dict.fromkeys(kind for scene in scenes for kind in self.spelled(scene).objects.descriptions())
        self.dimensions: dict[str, Dimensions] = {}
        for category in [*categories, *(kind.category for kind in self._occurring)]:
            known = dictionary.categories.get(dictionary.find_category(category) or "", {})
            self.dimensions.setdefault(category, {dimension: [*values, NONE] for dimension, values in known.items()})
        for category, attributes in sorted(self._occurring):
            for dimension, value in attributes:
                if value not in (values := self.dimensions[category].setdefault(dimension, [])):
                    values.append(value)
        self._class_dimensions: dict[str, list[str]] = {category: [] for category in self.dimensions}

    def spelled(self, scene: Scene) -> Scene:
        """As the dictionary spells them, where it knows all of an object's attributes. A COCO file has any spelling."""
        objects = scene.objects
        attributes, origins = objects.attributes.copy(), objects.origins.copy()
        for row, kind in enumerate(objects.descriptions()):
            if respelled := self._spelling(kind):
                attributes[row], fields = respelled
                origins[row] = {dimension: origins[row][fields[dimension]] for dimension in attributes[row]}
        return replace(scene, objects=replace(objects, attributes=attributes, origins=origins))

    def make_classes_by(self, names: Sequence[str]) -> None:
        """Each of these dimensions divides the categories that have it."""
        for name in names:
            owners = [(category, own) for category in self.dimensions if (own := self._own_name(category, name))]
            if not owners:
                choices = [dimension for dimensions in self.dimensions.values() for dimension in dimensions]
                raise SlipError(f"'{name}' is not a dimension of this data's categories. {suggest(name, choices)}")
            for category, dimension in owners:
                chosen = {*self._class_dimensions[category], dimension}
                self._class_dimensions[category] = [own for own in self.dimensions[category] if own in chosen]

    def class_of(self, category: str, attributes: Mapping[str, str]) -> Prompt:
        chosen = self._class_dimensions[category]
        return Prompt(category, tuple((name, attributes[name]) for name in chosen if name in attributes))

    def is_fully_classed(self, kind: Prompt) -> bool:
        return len(kind.attributes) == len(self._class_dimensions[kind.category])

    def classes(self) -> tuple[list[Prompt], bool]:
        """And whether they are all that there can be, so that every split's export numbers them alike."""
        choices = {
            category: [[None, *((name, value) for value in self.dimensions[category][name])] for name in names]
            for category, names in self._class_dimensions.items()
        }
        if sum(math.prod(map(len, options)) - 1 for options in choices.values()) > MAX_LISTED_CLASSES:
            occurring = {self.class_of(kind.category, dict(kind.attributes)) for kind in self._occurring}
            return sorted({*map(Prompt, choices), *occurring}), False
        combinations = ((category, pairs) for category, options in choices.items() for pairs in product(*options))
        return [Prompt(category, tuple(filter(None, pairs))) for category, pairs in combinations], True

    def _own_name(self, category: str, name: str) -> str | None:
        known = self._dictionary.find_category(category)
        wanted = (known and self._dictionary.find_dimension(known, name)) or name
        return next((own for own in self.dimensions[category] if fold(own) == fold(wanted)), None)

    def _respelled(self, kind: Prompt) -> tuple[dict[str, str], dict[str, str]] | None:
        if kind.attributes and (category := self._dictionary.find_category(kind.category)):
            with suppress(SlipError):  # the labels were made for another dictionary, and are exported as they are
                matched = self._matcher.match(category, dict(kind.attributes))
                return None if matched.passed_over else (matched.attributes, matched.fields)
        return None
