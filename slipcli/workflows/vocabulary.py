"""Checking dictionaries and previewing prompts."""

from dataclasses import dataclass, replace
from random import Random

from slipcli.files import StrPath
from slipcli.vocabulary.classmap import ADD_CLASSES, ClassMap, load_vocabulary
from slipcli.vocabulary.constraints import Agreement, Finding, Occurrence, check_agreement
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import Prompt, parse_prompt
from slipcli.vocabulary.views import Contrast, PromptSampler


@dataclass(frozen=True)
class DictionaryReport:
    categories: int
    dimensions: int
    values: int
    classes: int | None
    data: Agreement | None


def validate_dictionary(
    dictionary: StrPath | None = None, *, class_map: StrPath | None = None, data: StrPath | None = None
) -> DictionaryReport:
    """Raises `ProblemsError` with every problem of the first file that has any. Those of `data` are in the report."""
    checked, mapping = load_vocabulary(dictionary, class_map)
    sizes = [len(values) for dimensions in checked.categories.values() for values in dimensions.values()]
    classes = len(mapping.classes) if mapping else None
    agreement = _check_data(data, checked, mapping) if data else None
    return DictionaryReport(len(checked.categories), len(sizes), sum(sizes), classes, agreement)


def _check_data(data: StrPath, dictionary: Dictionary, mapping: ClassMap | None) -> Agreement:
    from slipcli.data.opening import open_data  # only now, since numpy would slow every `dict` command's start
    from slipcli.progress import track

    dataset = open_data(data)
    occurrences: dict[Prompt, Occurrence] = {}
    for scene in track(dataset.scenes(), "Checking", len(dataset)):
        for annotated in scene.objects.counted().descriptions():
            occurrences.setdefault(annotated, Occurrence(annotated, scene.name)).count += 1
    kept, unmapped = [], dict[str, Finding]()
    for (name, _), seen in occurrences.items():
        if mapping and name in mapping:
            kept += [replace(seen, implied=mapping[name])] if mapping[name] else []
        elif mapping and not dictionary.find_category(name):
            text = f"'{name}' is not a class of {mapping.path}. {ADD_CLASSES}"
            unmapped.setdefault(name, Finding(text, seen.first_image)).objects += seen.count
        else:
            kept.append(seen)
    agreement = check_agreement(kept, dictionary)
    return replace(agreement, problems=[*unmapped.values(), *agreement.problems])


def preview_prompt(
    prompt: str, *, views: int = 4, negatives: int = 3, seed: int = 0, dictionary: StrPath | None = None
) -> list[Contrast]:
    """Draw views and negatives as training does, for a source that annotates every category."""
    loaded = load_dictionary(dictionary)
    description = parse_prompt(prompt, loaded)
    sampler, random = PromptSampler(loaded, negatives), Random(seed)
    return [sampler.sample(description, list(loaded.categories), random) for _ in range(views)]
