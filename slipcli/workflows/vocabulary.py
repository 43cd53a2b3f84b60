"""Checking dictionaries and previewing prompts."""

from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING

from slipcli.files import StrPath
from slipcli.vocabulary.classmap import ADD_CLASSES, ClassMap, load_vocabulary
from slipcli.vocabulary.constraints import Agreement, Finding, Occurrence, check_agreement
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import Prompt, parse_prompt
from slipcli.vocabulary.views import Contrast, PromptSampler

if TYPE_CHECKING:
    from slipcli.data.dataset import Dataset


@dataclass(frozen=True)
class DictionaryReport:
    """How much a valid dictionary and class map hold, and how far data agrees with them."""

    categories: int
    dimensions: int
    values: int
    classes: int | None
    data: Agreement | None


def validate_dictionary(
    dictionary: StrPath | None = None, *, class_map: StrPath | None = None, data: StrPath | None = None
) -> DictionaryReport:
    """Check a dictionary, a class map, and annotations against them.

    Args:
        dictionary: A YAML file. By default, the map's, the one that the data remembers, or the paper's.
        class_map: A YAML file or a bundled map.
        data: A shard folder or a COCO file.

    Returns:
        The sizes, and the problems of `data`.

    Raises:
        ProblemsError: With every problem of the first YAML file that has any.
    """
    dataset = _open(data) if data else None
    checked, mapping, _ = load_vocabulary(dictionary, class_map, dataset.dictionary if dataset is not None else None)
    sizes = [len(values) for dimensions in checked.categories.values() for values in dimensions.values()]
    classes = len(mapping.classes) if mapping else None
    agreement = _check_data(dataset, checked, mapping) if dataset is not None else None
    return DictionaryReport(len(checked.categories), len(sizes), sum(sizes), classes, agreement)


def _open(data: StrPath) -> "Dataset":
    from slipcli.data.opening import open_data  # only now, since numpy would slow every `dict` command's start

    return open_data(data)


def _check_data(dataset: "Dataset", dictionary: Dictionary, mapping: ClassMap | None) -> Agreement:
    from slipcli.progress import track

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
    """Draw views and negatives as training does, for a source that annotates every category.

    Args:
        prompt: All that is known of an object, such as "Plane + Jet".
        views: How many to draw.
        negatives: The most for each view.
        seed: Of the draws.
        dictionary: A YAML file. By default, the paper's.

    Returns:
        Each view with its negatives.
    """
    loaded = load_dictionary(dictionary)
    description = parse_prompt(prompt, loaded)
    sampler, random = PromptSampler(loaded, negatives), Random(seed)
    return [sampler.sample(description, list(loaded.categories), random) for _ in range(views)]
