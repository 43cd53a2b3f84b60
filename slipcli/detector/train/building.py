"""The detector that a run starts from."""

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from slipcli.detector.backbone import Backbone
from slipcli.detector.model import Detector, DetectorConfig
from slipcli.detector.network import Network
from slipcli.detector.train.recipe import DetectorRecipe, ScaledSource
from slipcli.detector.train.survey import Survey
from slipcli.errors import SlipError
from slipcli.files import Location, local_copy, location
from slipcli.modeling.model_folder import WEIGHTS, model_identity
from slipcli.modeling.stored import read_weights
from slipcli.modeling.weights import weights_digest
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.model import Architecture, Teacher
from slipcli.teacher.pretrained import architecture_of, load_clip
from slipcli.training.sources import (
    OpenSource,
    annotated_in,
    categories_of,
    dictionary_for,
    fingerprints_of,
    taught_by,
    teaching,
)
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt, read_prompt

Sources = Sequence[OpenSource[ScaledSource]]

# A right box learns to score its IoU, not 1, so even odds lie near 0.4. This moves them to 0.5.
SHIFT_TO_EVEN_ODDS = 0.42
WELL_ANNOTATED = 0.25  # of the draws of the category that has most
_FIXED_BY_WEIGHTS = set(Network.model_fields) - {"proposals", "oriented", "depths"}


def first_detector(recipe: DetectorRecipe, sources: Sources) -> tuple[Detector, Survey]:
    """A new network with a CLIP's text tower, or an earlier detector made ready for these sources."""
    if not categories_of(sources):
        raise SlipError(f"{sources[0].data.path} has no categories to learn. Label it first with `slip care label`.")
    if recipe.start_from:
        return _to_fine_tune(recipe.start_from, recipe, sources)
    return _new_detector(recipe, sources)


def origin_digest(recipe: DetectorRecipe) -> str:
    """Of the model that gives the text tower, which may not change before the run resumes."""
    if folder := recipe.start_from or recipe.teacher:
        return model_identity(folder)
    assert recipe.clip
    return weights_digest(recipe.clip.weights)


def _text_source(recipe: DetectorRecipe) -> tuple[Architecture, dict[str, Tensor], Dictionary | None]:
    """The CLIP that gives the text tower, its weights, and the dictionary that it was tuned under."""
    if recipe.teacher:
        config, weights = Teacher.read_config(recipe.teacher), read_weights(recipe.teacher / WEIGHTS)
        return (
            config.architecture,
            {name.removeprefix("clip."): own for name, own in weights.items()},
            config.dictionary,
        )
    assert recipe.clip
    return architecture_of(recipe.clip), load_clip(recipe.clip, CropSettings().size).state_dict(), None


def _new_detector(recipe: DetectorRecipe, sources: Sources) -> tuple[Detector, Survey]:
    architecture, clip, inherited = _text_source(recipe)
    dictionary = dictionary_for(sources, recipe.dictionary, inherited)
    survey = Survey(recipe, sources, dictionary)

    weights = recipe.model.weights
    backbone = Backbone(recipe.model, pretrained=weights == "timm", drop_path=recipe.model.drop_path)
    if weights not in ("timm", "none"):
        with local_copy(location(weights)) as path:
            backbone.load_file(path)
    network = recipe.model.model_dump(include=set(Network.model_fields)) | {"oriented": survey.is_oriented}
    config = DetectorConfig(
        network=Network.model_validate(network),
        text=architecture.text_cfg,
        embed_dim=architecture.embed_dim,
        quick_gelu=architecture.quick_gelu,
        mean=backbone.timm.pretrained_cfg["mean"],
        deviation=backbone.timm.pretrained_cfg["std"],
        **_learned_from(sources, recipe, dictionary, survey, set()),
    )
    detector = Detector(config, backbone)
    detector.load_foreign_weights({name: clip.get(name, own) for name, own in detector.state_dict().items()})
    return detector, survey


def _to_fine_tune(folder: Location, recipe: DetectorRecipe, sources: Sources) -> tuple[Detector, Survey]:
    earlier = Detector.load(folder, "cpu")
    for name in recipe.model.model_fields_set & _FIXED_BY_WEIGHTS:
        if (asked := getattr(recipe.model, name)) != (found := getattr(earlier.config.network, name)):
            raise SlipError(f"model.{name} is {asked}, but {folder} has {found}. Remove it from the recipe.")
    depths, has = recipe.model.depths, earlier.config.network.depths
    if has and "depths" in recipe.model.model_fields_set and not (depths and all(map(operator.le, depths, has))):
        raise SlipError(f"model.depths asks for blocks that {folder} lacks. Give at most {list(has)}, or remove it.")
    dictionary = dictionary_for(sources, recipe.dictionary, earlier.dictionary)
    survey = Survey(recipe, sources, dictionary)

    changes = _learned_from(sources, recipe, dictionary, survey, _taught_before(earlier, dictionary))
    changes["trained_on"] = tuple(sorted({*changes["trained_on"], *earlier.trained_on}))
    network = recipe.model.model_dump(include=recipe.model.model_fields_set & {"proposals", "depths"})
    changes["network"] = earlier.config.network.model_copy(update=network | {"oriented": survey.is_oriented})
    backbone = Backbone(changes["network"], drop_path=recipe.model.drop_path)
    detector = Detector(earlier.config.model_copy(update=changes), backbone)

    # Only the two small layers that predict orientation are added or dropped.
    weights = earlier.state_dict()
    detector.load_foreign_weights({name: weights.get(name, own) for name, own in detector.state_dict().items()})
    return detector, survey


def _taught_before(earlier: Detector, dictionary: Dictionary) -> set[Prompt]:
    texts = [*earlier.config.taught_prompts(), *earlier.config.taught_nones]
    readings = (read_prompt(text, dictionary) for text in texts)
    return {prompt for prompt, problems in readings if not problems}


def _score_shifts(sources: Sources, dictionary: Dictionary) -> dict[str, float]:
    """A category that few of the drawn images annotate has met few negatives, and scores high enough as it is."""
    draws = Counter[str]()
    for source in sources:
        draws.update(dict.fromkeys(source.annotated(dictionary), round(source.settings.weight * len(source.data))))
    return {name: SHIFT_TO_EVEN_ODDS for name, count in draws.items() if count >= WELL_ANNOTATED * max(draws.values())}


def _learned_from(
    sources: Sources, recipe: DetectorRecipe, dictionary: Dictionary, survey: Survey, taught_before: set[Prompt]
) -> dict[str, Any]:
    """The part of a detector's configuration that its training data decides."""
    categories = annotated_in(sources, dictionary)
    taught = taught_by(sources, dictionary) if recipe.prompts.attributes else set()
    return {
        "dictionary": dictionary,
        "categories": categories,
        **teaching(taught | taught_before, dictionary, categories),
        "trained_on": tuple(sorted(fingerprints_of(sources))),
        "keep_order": False,
        "scoring": recipe.prompts.scoring,
        "score_shifts": _score_shifts(sources, dictionary) if recipe.loss.quality else {},
        "scale": survey.scale,
        "gsd": survey.gsd,
        "object_sizes": survey.object_sizes(),
        "poses": recipe.images.poses,
        "seen_at_a_glance": (),
        **recipe.detection.model_dump(),
    }
