"""Checking dictionaries and previewing prompts."""

from dataclasses import dataclass
from random import Random

from slipcli.files import StrPath
from slipcli.vocabulary.classmap import load_vocabulary
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.vocabulary.views import Contrast, PromptSampler


@dataclass(frozen=True)
class DictionaryReport:
    categories: int
    dimensions: int
    values: int
    classes: int | None


def validate_dictionary(dictionary: StrPath | None = None, *, class_map: StrPath | None = None) -> DictionaryReport:
    """Raises `ProblemsError` with every problem of the first file that has any."""
    checked, mapping = load_vocabulary(dictionary, class_map)
    sizes = [len(values) for dimensions in checked.categories.values() for values in dimensions.values()]
    return DictionaryReport(len(checked.categories), len(sizes), sum(sizes), len(mapping.classes) if mapping else None)


def preview_prompt(
    prompt: str, *, views: int = 4, negatives: int = 3, seed: int = 0, dictionary: StrPath | None = None
) -> list[Contrast]:
    """Draw views and negatives as training does, for a source that annotates every category."""
    loaded = load_dictionary(dictionary)
    description = parse_prompt(prompt, loaded)
    sampler, random = PromptSampler(loaded, negatives), Random(seed)
    return [sampler.sample(description, list(loaded.categories), random) for _ in range(views)]
