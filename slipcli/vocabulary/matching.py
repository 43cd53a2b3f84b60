"""Finding a dictionary's attributes among the fields that people give an object."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from slipcli.errors import SlipError
from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.names import fold

_NOT_KNOWN = {"", "unknown", "notknown", "n/a", "?", "undefined", "unspecified", "null"}
_TICKS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SHAPEFILE_NAME = re.compile(r"(.{8})_\d|(.{9,10})")  # cut to ten characters, and numbered if two then agree
_NUMBER = re.compile(r"true|false|[-+.\d]+", re.IGNORECASE)
_TYPO = 0.8  # difflib's ratio


class Matched(NamedTuple):
    attributes: dict[str, str]  # in the dictionary's spelling and order
    fields: dict[str, str]  # the field that each dimension came from
    passed_over: tuple[str, ...]  # fields that are no dimension
    near_misses: tuple[str, ...]  # each as "'Propulsion' as Propulsion type"


class FieldMatcher:
    """A near miss is matched where that is certain, and is otherwise an error."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary = dictionary

    def match(self, category: str, given: Mapping[str, str]) -> Matched:
        exact = {name: self._dictionary.find_dimension(category, name) for name in given}
        values: dict[str, list[str]] = {}
        fields, passed_over, near_misses = {}, [], []
        for name, text in given.items():
            if dimension := exact[name]:
                found: tuple[str, str] | None = dimension, self._value(category, dimension, text) or text
            else:
                found = self._checkbox(category, name, text) or self._near_miss(category, name, text, exact)
            if found is None:
                passed_over.append(name)
            elif fold(found[1]) not in _NOT_KNOWN or self._dictionary.find_value(category, found[1]):
                values.setdefault(found[0], []).append(found[1])
                fields[found[0]] = name
                if not dimension or (found[1] != text and not self._is_spelled(category, text)):
                    near_misses.append(f"'{name}: {text}' as {found[0]}: {found[1]}")
        joined = {dimension: " + ".join(dict.fromkeys(texts)) for dimension, texts in values.items()}
        return Matched(self._dictionary.resolve(category, joined), fields, tuple(passed_over), tuple(near_misses))

    def _is_spelled(self, category: str, text: str) -> bool:
        return fold(text) == fold(NONE) or bool(self._dictionary.find_value(category, text))

    def _value(self, category: str, dimension: str, text: str) -> str | None:
        """Also in the plural, and with or without words that go without saying, as in Military [Aircraft]."""
        if found := self._dictionary.find_value(category, text):
            return found[1] if found[0] == dimension else None
        if fold(text) in (fold(NONE), fold(f"no {dimension}")):
            return NONE
        aliases = [alias for alias, name in self._dictionary.aliases.items() if fold(name) == fold(category)]
        implied = _words(" ".join([category, dimension, *aliases]))
        typed = [word for word in _words(text) if word not in implied]
        values = self._dictionary.categories[category][dimension]
        cores = {value: [word for word in _words(value) if word not in implied] for value in values}
        begun = [value for value, core in cores.items() if core[: len(typed)] == typed]
        if typed and len(begun) == 1 and cores[begun[0]] == typed:
            return begun[0]
        singular = self._dictionary.find_value(category, fold(text).removesuffix("s"))
        return singular[1] if singular and singular[0] == dimension else None

    def _checkbox(self, category: str, name: str, text: str) -> tuple[str, str] | None:
        """One named like a value, or like `Dimension: Value`. Left empty, it says nothing."""
        typed_dimension, _, typed_value = name.replace("=", ":").rpartition(":")
        found = self._dictionary.find_value(category, typed_value)
        if dimension := self._dictionary.find_dimension(category, typed_dimension):
            found = dimension, self._value(category, dimension, typed_value) or typed_value.strip()
        if not found or text.lower() not in _TICKS:
            return None
        return found if _TICKS[text.lower()] else (found[0], "")

    def _near_miss(
        self, category: str, name: str, text: str, exact: Mapping[str, str | None]
    ) -> tuple[str, str] | None:
        """The name resembles a dimension that the object lacks, and the value settles it."""
        lacked = [dimension for dimension in self._dictionary.categories[category] if dimension not in exact.values()]
        alike = [dimension for dimension in lacked if _is_garbled(name, dimension) or _is_short_for(name, dimension)]
        for dimension in alike:
            value = self._value(category, dimension, text)
            if value and (value != NONE or len(alike) == 1):
                return dimension, value
        garbled = [dimension for dimension in alike if _is_garbled(name, dimension)]
        if not garbled or (_NUMBER.fullmatch(text) and not _is_cut_from(name, garbled[0])):
            return None
        if fold(text) in _NOT_KNOWN:
            return garbled[0], ""
        mend = "Mend the value, or rename the field."
        raise SlipError(f"the field '{name}' looks like {garbled[0]}, of which '{text}' is not a value. {mend}")


def _words(name: str) -> list[str]:
    """Folded, and in the singular."""
    return [fold(word).removesuffix("s") or "s" for word in re.findall(r"[^\W_]+", name)]


def _is_cut_from(name: str, dimension: str) -> bool:
    cut = _SHAPEFILE_NAME.fullmatch(name)
    return bool(cut and fold(cut[1] or cut[2]) and fold(dimension).startswith(fold(cut[1] or cut[2])))


@lru_cache(maxsize=4096)
def _is_garbled(name: str, dimension: str) -> bool:
    """Cut short or mistyped, unlike `Purpose source`, which is another field."""
    typed, own = fold(name)[:200], fold(dimension)
    is_longer = own in typed and len(typed) > len(own) + 1
    return _is_cut_from(name, dimension) or (not is_longer and SequenceMatcher(None, typed, own).ratio() >= _TYPO)


@lru_cache(maxsize=4096)
def _is_short_for(name: str, dimension: str) -> bool:
    """As `engines` and `num_eng` are for Number of engines."""
    words = _words(name)
    return bool(words) and all(any(own.startswith(word) for own in _words(dimension)) for word in words)
