"""The detector that a run starts from."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from slipcli.detector.backbone import Backbone
from slipcli.detector.model import Detector, DetectorConfig, Network
from slipcli.detector.train.recipe import DetectorRecipe, ScaledSource
from slipcli.errors import SlipError
from slipcli.modeling.model_folder import WEIGHTS
from slipcli.modeling.stored import read_weights
from slipcli.teacher.model import Teacher
from slipcli.training.sources import OpenSource, annotated_in, categories_of, fingerprints_of, taught_by, teaching
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import atomic_prompts

Sources = Sequence[OpenSource[ScaledSource]]

GSD_SAMPLES = 32
GSD_SPREAD = 1.5  # scenes that differ by more than this factor have no one resolution


def from_teacher(folder: Path, recipe: DetectorRecipe, sources: Sources) -> Detector:
    teacher = Teacher.read_config(folder)
    weights = recipe.model.weights
    backbone = Backbone(recipe.model.backbone, pretrained=weights == "timm", drop_path=recipe.model.drop_path)
    if weights not in ("timm", "none"):
        backbone.load_file(Path(weights))
    config = DetectorConfig(
        network=Network(**recipe.model.model_dump(include=set(Network.model_fields))),
        text=teacher.architecture.text_cfg,
        embed_dim=teacher.architecture.embed_dim,
        quick_gelu=teacher.architecture.quick_gelu,
        mean=backbone.timm.pretrained_cfg["mean"],
        deviation=backbone.timm.pretrained_cfg["std"],
        **_learned_from(sources, recipe, teacher.dictionary),
    )
    detector = Detector(config, backbone)
    clip = read_weights(folder / WEIGHTS)
    detector.load_foreign_weights({name: clip.get(f"clip.{name}", own) for name, own in detector.state_dict().items()})
    return detector


def to_fine_tune(folder: Path, recipe: DetectorRecipe, sources: Sources) -> Detector:
    earlier = Detector.load(folder, "cpu")
    for name in recipe.model.model_fields_set & (set(Network.model_fields) - {"proposals"}):
        if (asked := getattr(recipe.model, name)) != (found := getattr(earlier.config.network, name)):
            raise SlipError(f"model.{name} is {asked}, but {folder} has {found}. Remove it from the recipe.")
    changes = _learned_from(sources, recipe, earlier.dictionary)
    changes["trained_on"] = tuple(sorted({*changes["trained_on"], *earlier.trained_on}))
    taught = set(map(str, atomic_prompts(earlier.dictionary, earlier.categories))) - set(earlier.config.untaught)
    changes["untaught"] = tuple(prompt for prompt in changes["untaught"] if prompt not in taught)
    if "proposals" in recipe.model.model_fields_set:
        changes["network"] = earlier.config.network.model_copy(update={"proposals": recipe.model.proposals})
    backbone = Backbone(earlier.config.network.backbone, drop_path=recipe.model.drop_path)
    detector = Detector(earlier.config.model_copy(update=changes), backbone)
    detector.load_foreign_weights(earlier.state_dict())
    return detector


def _learned_from(sources: Sources, recipe: DetectorRecipe, inherited: Dictionary) -> dict[str, Any]:
    """The part of a detector's configuration that its training data decides."""
    dictionary = load_dictionary(recipe.dictionary) if recipe.dictionary else inherited
    dictionary = dictionary.with_categories(categories_of(sources))
    if not categories_of(sources):
        raise SlipError(f"{sources[0].data.path} has no categories to learn. Label it first with `slip care label`.")
    categories = annotated_in(sources, dictionary)
    taught = taught_by(sources, dictionary) if recipe.prompts.attributes else set()
    return {
        "dictionary": dictionary,
        "categories": categories,
        **teaching(taught, dictionary, categories),
        "trained_on": tuple(sorted(fingerprints_of(sources))),
        "keep_order": False,
        "scoring": recipe.prompts.scoring,
        "scale": recipe.images.scale,
        "poses": recipe.images.poses,
        "gsd": recipe.images.gsd or _common_gsd(sources, recipe.images.scale),
    }


def _common_gsd(sources: Sources, scale: float) -> float | None:
    """The ground resolution that the network sees, if the scenes know theirs and agree."""
    seen = []
    for source in sources:
        for index in range(0, len(source.data), max(len(source.data) // GSD_SAMPLES, 1)):
            if not (gsd := source.data[index].scene.gsd):
                return None
            seen.append(gsd / (scale * source.settings.scale))
    return median(seen) if max(seen) <= GSD_SPREAD * min(seen) else None
