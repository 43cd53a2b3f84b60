"""The data sets of a run."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.data.dictionaries import union, united_dictionary
from slipcli.data.opening import has_data, open_data
from slipcli.data.perceptual_hash import with_hash
from slipcli.data.sample import Sample
from slipcli.errors import SlipError
from slipcli.files import sha256
from slipcli.modeling.ranks import on_first_rank
from slipcli.progress import note
from slipcli.training.recipe import SourceSettings
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import Prompt, atomic_prompts, read_prompt

SomeSource = TypeVar("SomeSource", bound=SourceSettings, covariant=True)

REMEMBERED_KEYS = 100_000  # by each loader process


@dataclass(frozen=True)
class OpenSource(Generic[SomeSource]):
    settings: SomeSource
    data: Dataset
    _keys: dict[int, str] = field(default_factory=dict, compare=False)

    def annotated(self, dictionary: Dictionary) -> list[str]:
        return annotated_in([self], dictionary)

    def new_scene_keys(self, index: int, sample: Sample) -> list[str]:
        """Its key, if the data stores no perceptual hash. Hashing what is drawn takes no reading of its own."""
        if sample.scene.perceptual_hash is not None:
            return []
        key = self._keys.get(index) or with_hash(sample).scene.key
        if len(self._keys) < REMEMBERED_KEYS:
            self._keys[index] = key
        return [key]


def open_sources(sources: Sequence[SomeSource]) -> list[OpenSource[SomeSource]]:
    opened = []
    for source in sources:
        if source.optional and not has_data(source.data):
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
    dictionary = load_dictionary(named) if named else united_dictionary([source.data for source in sources])
    if inherited and not named:
        dictionary = union(inherited, dictionary) if dictionary else inherited
    return (dictionary or load_dictionary()).with_categories(categories_of(sources))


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
    """What a model stores to recognise its training scenes. The run adds the hashes that shards lack."""
    return on_first_rank(lambda: set[str]().union(*(source.data.stored_scene_keys() for source in sources)))


def digests_of(sources: Sequence[OpenSource[SourceSettings]], dictionary: Dictionary) -> dict[str, str]:
    """For a run's plan: they change if the samples, their labels or the dictionary do."""
    whole = [source.data.digest() for source in sources]
    # The plans of version 1 have only the first digest, which leaves out a COCO file's images.
    annotations = [
        sha256(source.data.path) if isinstance(source.data, CocoData) else digest
        for source, digest in zip(sources, whole, strict=True)
    ]
    return {"its data": _digest([*annotations, dictionary.to_json()]), "its images": _digest(whole)}


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
