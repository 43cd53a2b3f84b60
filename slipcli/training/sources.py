"""The data sets of a run."""

import copy
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import data_digest
from slipcli.errors import SlipError
from slipcli.progress import note, track
from slipcli.structures.objects import Objects
from slipcli.training.recipe import SourceSettings
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import Prompt, atomic_prompts, read_prompt

SomeSource = TypeVar("SomeSource", bound=SourceSettings, covariant=True)


@dataclass(frozen=True)
class OpenSource(Generic[SomeSource]):
    settings: SomeSource
    data: Dataset

    def annotated(self, dictionary: Dictionary) -> list[str]:
        return annotated_in([self], dictionary)

    def objects(self, dictionary: Dictionary) -> Iterator[Objects]:
        """Each sample's objects, in the dictionary's spelling."""
        for scene in track(self.data.scenes(), f"Reading {self.data.path}", len(self.data)):
            yield self.data.spelled(scene, dictionary).objects


def open_sources(sources: Sequence[SomeSource]) -> list[OpenSource[SomeSource]]:
    opened = []
    for source in sources:
        if source.optional and not source.data.exists():
            note(f"The optional source {source.data} does not exist, and is left out.")
        else:
            opened.append(OpenSource(source, open_data(source.data)))
            if not len(opened[-1].data):
                raise SlipError(f"{source.data} has no images. Remove it from the recipe's sources.")
    if not opened:
        raise SlipError("None of the recipe's sources exists. Check the paths under 'sources'.")
    return opened


def dictionary_for(
    sources: Sequence[OpenSource[SourceSettings]], named: str | None, inherited: Dictionary | None = None
) -> Dictionary:
    """The dictionary that a recipe names; or else its first model's, with what the sources were packed with added.

    With none of these it is the paper's. The sources' other categories are added without attributes.
    """
    remembered = [source.data.dictionary for source in sources if source.data.dictionary]
    if named or not (inherited or remembered):
        dictionary = load_dictionary(named)
    else:
        dictionary = reduce(_extended, [inherited, *remembered] if inherited else remembered)
    return dictionary.with_categories(categories_of(sources))


def _extended(first: Dictionary, second: Dictionary) -> Dictionary:
    """With the categories, dimensions and values that only `second` has."""
    categories, unknown = copy.deepcopy((first.categories, first.unknown))
    for name, dimensions in second.categories.items():
        known = first.find_category(name)
        own = categories.setdefault(known or name, {})
        for typed, values in dimensions.items():
            dimension = (known and first.find_dimension(known, typed)) or typed
            if new := [value for value in values if not (known and first.find_value(known, value))]:
                own.setdefault(dimension, []).extend(new)
            if dimension in own and (words := second.unknown.get(name, {}).get(typed)):
                unknown.setdefault(known or name, {}).setdefault(dimension, words)
    aliases = {alias: name for alias, name in second.aliases.items() if alias not in first.aliases.values()}
    return Dictionary(categories, first.aliases | aliases | first.aliases, unknown)


def categories_of(sources: Iterable[OpenSource[SourceSettings]]) -> list[str]:
    return [category for source in sources for category in source.data.categories]


def annotated_in(sources: Iterable[OpenSource[SourceSettings]], dictionary: Dictionary) -> list[str]:
    """Each of their categories once, in the dictionary's spelling."""
    return list(dict.fromkeys(map(dictionary.category, categories_of(sources))))


def taught_by(sources: Iterable[OpenSource[SourceSettings]], dictionary: Dictionary) -> set[Prompt]:
    """Each `Category + Value` and `Category + no Dimension` that is true of some object."""
    labels = (" + ".join(pair) for source in sources for pair in source.data.labelled)
    readings = (read_prompt(label, dictionary) for label in labels)
    return {prompt for prompt, problems in readings if not problems}


def teaching(taught: set[Prompt], dictionary: Dictionary, categories: list[str]) -> dict[str, Any]:
    """The part of a model's configuration that says which values it was taught."""
    return {
        "untaught": tuple(str(prompt) for prompt in atomic_prompts(dictionary, categories) if prompt not in taught),
        "taught_nones": tuple(sorted(str(prompt) for prompt in taught if prompt != prompt.without_nones())),
    }


def fingerprints_of(sources: Iterable[OpenSource[SourceSettings]]) -> set[str]:
    return set().union(*(source.data.fingerprints() for source in sources))


def digest_of(sources: Iterable[OpenSource[SourceSettings]], dictionary: Dictionary) -> str:
    """Changes if the samples, their labels or the dictionary do."""
    digests = [data_digest(source.data.path) for source in sources]
    return hashlib.sha256(json.dumps([*digests, dictionary.to_json()]).encode()).hexdigest()
