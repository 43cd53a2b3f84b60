"""Prompts such as `Plane + Four-engine + Propeller`: the one parser and the one serialiser."""

from collections.abc import Iterable
from typing import NamedTuple

from slipcli.errors import SlipError, suggest
from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.names import fold

Attribute = tuple[str, str]  # dimension, value

MAX_GUESSED_WORDS = 30


class Prompt(NamedTuple):
    """A category (the paper's ProtoTag) and some of its attributes, in the order in which they are encoded."""

    category: str
    attributes: tuple[Attribute, ...] = ()

    def __str__(self) -> str:
        return " + ".join([self.category, *(spelled(*attribute) for attribute in self.attributes)])

    def without_nones(self) -> "Prompt":
        """Only the values that an object has."""
        return Prompt(self.category, tuple(pair for pair in self.attributes if pair[1] != NONE))

    def parts(self) -> list["Prompt"]:
        """The bare category, then the category with each value alone."""
        return [Prompt(self.category), *(Prompt(self.category, (attribute,)) for attribute in self.attributes)]

    def implies(self, other: "Prompt") -> bool:
        """Whether `other` is true of every object that this prompt is true of."""
        return self.category == other.category and all(pair in self.attributes for pair in other.attributes)

    def in_dictionary_order(self, dictionary: Dictionary) -> "Prompt":
        """The one form that every order of the same attributes shares."""
        order = list(dictionary.categories[self.category])
        return Prompt(self.category, tuple(sorted(self.attributes, key=lambda pair: order.index(pair[0]))))


def spelled(dimension: str, value: str) -> str:
    """An attribute as a part of a prompt."""
    return f"no {dimension}" if fold(value) == fold(NONE) else value


def parse_prompt(text: str, dictionary: Dictionary, *, keep_order: bool = False) -> Prompt:
    """Read a prompt in any case, spacing and order."""
    prompt, problems = read_prompt(text, dictionary)
    if not problems and prompt != prompt.without_nones():
        problems = ["a part says what objects lack, which only labels may. Ask for values that they have."]
    if problems:
        raise SlipError(f"In the prompt '{text}', {' Also, '.join(problems)}")
    return prompt if keep_order else prompt.in_dictionary_order(dictionary)


def read_prompt(text: str, dictionary: Dictionary) -> tuple[Prompt, list[str]]:
    """As much of a prompt as can be read, in the order typed, and what is wrong with the rest."""
    parts = [part.strip() for part in text.split("+")]
    if not all(map(fold, parts)):
        return Prompt(""), ["a part is empty. Write a category and its values, such as 'Plane + Jet'."]
    # A word can be one category's value and another category's name, so try each as the category.
    readings = [
        _read_values(category, parts[:index] + parts[index + 1 :], dictionary)
        for index, part in enumerate(parts)
        if (category := dictionary.find_category(part))
    ]
    if readings:
        return min(readings, key=lambda reading: len(reading[1]))
    for category in dictionary.categories:
        prompt, problems = _read_values(category, _values_among_words(text, category, dictionary), dictionary)
        if not problems:
            return prompt, [f"no part is a category. Did you mean '{prompt}'?"]
    return Prompt(""), [f"'{parts[0]}' is not a category. {suggest(parts[0], dictionary.categories)}"]


def _values_among_words(text: str, category: str, dictionary: Dictionary) -> list[str]:
    """For a prompt typed without its pluses: the longest runs of words that are values, and any words left over."""
    words, values = text.replace("+", " ").split(maxsplit=MAX_GUESSED_WORDS), []
    while words:
        runs = [" ".join(words[:length]) for length in range(len(words), 0, -1)]
        known = (run for run in runs if dictionary.find_value(category, run) or fold(run) == fold(category))
        run = next(known, runs[0])
        values += [run] if fold(run) != fold(category) else []
        words = words[len(run.split()) :]
    return values


def _read_values(category: str, parts: list[str], dictionary: Dictionary) -> tuple[Prompt, list[str]]:
    attributes: dict[str, str] = {}
    problems = []
    for part in parts:
        if found := dictionary.find_value(category, part) or _lacked_dimension(category, part, dictionary):
            dimension, value = found
            if attributes.setdefault(dimension, value) != value:
                problems.append(f"'{attributes[dimension]}' and '{value}' are both values of {dimension}. Keep one.")
        else:
            values = [value for values in dictionary.categories[category].values() for value in values]
            problems.append(f"'{part}' is not a value of {category}. {suggest(part, values)}")
    return Prompt(category, tuple(attributes.items())), problems


def _lacked_dimension(category: str, part: str, dictionary: Dictionary) -> Attribute | None:
    """`no Purpose` says that an object has none of that dimension's values."""
    dimension = fold(part).startswith("no") and dictionary.find_dimension(category, fold(part).removeprefix("no"))
    return (dimension, NONE) if dimension else None


def atomic_prompts(dictionary: Dictionary, categories: Iterable[str]) -> list[Prompt]:
    """Each category with each single value, in dictionary order."""
    return [
        Prompt(category, ((dimension, value),))
        for category in categories
        for dimension, values in dictionary.categories[category].items()
        for value in values
    ]
