"""The detector that a run starts from."""

from collections.abc import Sequence
from typing import Any

from slipcli.detector.backbone import Backbone
from slipcli.detector.model import Detector, DetectorConfig, Network
from slipcli.detector.train.recipe import DetectorRecipe, ScaledSource
from slipcli.detector.train.survey import Survey
from slipcli.errors import SlipError
from slipcli.files import Location, local_copy, location
from slipcli.modeling.model_folder import WEIGHTS
from slipcli.modeling.stored import read_weights
from slipcli.teacher.model import Teacher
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
from slipcli.vocabulary.prompts import Prompt, atomic_prompts, read_prompt

Sources = Sequence[OpenSource[ScaledSource]]

_FIXED_BY_WEIGHTS = set(Network.model_fields) - {"proposals", "oriented"}


def first_detector(recipe: DetectorRecipe, sources: Sources) -> tuple[Detector, Survey]:
    """A new network with the teacher's text tower, or an earlier detector made ready for these sources."""
    if not categories_of(sources):
        raise SlipError(f"{sources[0].data.path} has no categories to learn. Label it first with `slip care label`.")
    if recipe.start_from:
        return _to_fine_tune(recipe.start_from, recipe, sources)
    assert recipe.teacher
    return _from_teacher(recipe.teacher, recipe, sources)


def _from_teacher(folder: Location, recipe: DetectorRecipe, sources: Sources) -> tuple[Detector, Survey]:
    teacher = Teacher.read_config(folder)
    dictionary = dictionary_for(sources, recipe.dictionary, teacher.dictionary)
    survey = Survey(recipe, sources, dictionary)

    weights = recipe.model.weights
    backbone = Backbone(recipe.model.backbone, pretrained=weights == "timm", drop_path=recipe.model.drop_path)
    if weights not in ("timm", "none"):
        with local_copy(location(weights)) as path:
            backbone.load_file(path)
    network = recipe.model.model_dump(include=set(Network.model_fields)) | {"oriented": survey.is_oriented}
    config = DetectorConfig(
        network=Network.model_validate(network),
        text=teacher.architecture.text_cfg,
        embed_dim=teacher.architecture.embed_dim,
        quick_gelu=teacher.architecture.quick_gelu,
        mean=backbone.timm.pretrained_cfg["mean"],
        deviation=backbone.timm.pretrained_cfg["std"],
        **_learned_from(sources, recipe, dictionary, survey, set()),
    )
    detector = Detector(config, backbone)
    clip = read_weights(folder / WEIGHTS)
    detector.load_foreign_weights({name: clip.get(f"clip.{name}", own) for name, own in detector.state_dict().items()})
    return detector, survey


def _to_fine_tune(folder: Location, recipe: DetectorRecipe, sources: Sources) -> tuple[Detector, Survey]:
    earlier = Detector.load(folder, "cpu")
    for name in recipe.model.model_fields_set & _FIXED_BY_WEIGHTS:
        if (asked := getattr(recipe.model, name)) != (found := getattr(earlier.config.network, name)):
            raise SlipError(f"model.{name} is {asked}, but {folder} has {found}. Remove it from the recipe.")
    dictionary = dictionary_for(sources, recipe.dictionary, earlier.dictionary)
    survey = Survey(recipe, sources, dictionary)

    changes = _learned_from(sources, recipe, dictionary, survey, _taught_before(earlier, dictionary))
    changes["trained_on"] = tuple(sorted({*changes["trained_on"], *earlier.trained_on}))
    network = recipe.model.model_dump(include=recipe.model.model_fields_set & {"proposals"})
    changes["network"] = earlier.config.network.model_copy(update=network | {"oriented": survey.is_oriented})
    backbone = Backbone(earlier.config.network.backbone, drop_path=recipe.model.drop_path)
    detector = Detector(earlier.config.model_copy(update=changes), backbone)

    # Only the two small layers that predict orientation are added or dropped.
    weights = earlier.state_dict()
    detector.load_foreign_weights({name: weights.get(name, own) for name, own in detector.state_dict().items()})
    return detector, survey


def from_teacher(_: Location, recipe: DetectorRecipe, sources: Sources) -> Detector:
    return first_detector(recipe, sources)[0]


to_fine_tune = from_teacher


def _taught_before(earlier: Detector, dictionary: Dictionary) -> set[Prompt]:
    texts = set(map(str, atomic_prompts(earlier.dictionary, earlier.categories))) - set(earlier.config.untaught)
    readings = (read_prompt(text, dictionary) for text in [*texts, *earlier.config.taught_nones])
    return {prompt for prompt, problems in readings if not problems}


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
        "scale": survey.scale,
        "gsd": survey.gsd,
        "object_sizes": survey.object_sizes(),
        "poses": recipe.images.poses,
    }
