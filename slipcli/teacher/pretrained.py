"""The CLIP model that tuning starts from. Weights that do not load are an error, never random weights."""

from pathlib import Path

import open_clip
import timm
from huggingface_hub import hf_hub_download
from open_clip import CustomTextCLIP

from slipcli.errors import SlipError, suggest
from slipcli.files import Location, local_copy, location
from slipcli.modeling.config import Rgb
from slipcli.modeling.weights import loading_weights
from slipcli.teacher.model import Architecture
from slipcli.teacher.recipe import BaseClip

CLIP_MEAN: Rgb = open_clip.OPENAI_DATASET_MEAN
CLIP_DEVIATION: Rgb = open_clip.OPENAI_DATASET_STD
HUB = "hf:"


def architecture_of(base: BaseClip) -> Architecture:
    if base.custom:
        return base.custom
    if base.name not in open_clip.list_models():
        raise SlipError(f"model.name: open_clip has no '{base.name}'. {suggest(base.name, open_clip.list_models())}")
    config = open_clip.get_model_config(base.name)
    config["vision_cfg"].pop("image_size", None)
    # The wrong activation gives no error, only worse embeddings, so follow the weights where they say.
    if open_clip.get_pretrained_cfg(base.name, base.weights).get("quick_gelu"):
        config["quick_gelu"] = True
    return Architecture.checked(config, f"model.name: slip needs a CLIP with a causal text tower, and in '{base.name}'")


def load_clip(base: BaseClip, image_size: int, image_weights: Location | None = None) -> CustomTextCLIP:
    architecture = architecture_of(base)
    if (base.weights == "timm" or image_weights) and not architecture.vision_cfg.timm_model_name:
        raise SlipError(
            "There are weights for a timm image tower, but no model.custom.vision_cfg.timm_model_name. Add one."
        )
    with loading_weights(base.weights):
        clip = architecture.build(image_size, pretrained_image_tower=base.weights == "timm")
        if base.weights not in ("timm", "none"):
            with local_copy(_weights_file(base)) as file:
                open_clip.load_checkpoint(clip, str(file), strict=True, weights_only=True)
    if image_weights:
        with loading_weights(image_weights), local_copy(image_weights) as file:
            timm.models.load_checkpoint(clip.visual.trunk, str(file))
    return clip


def _weights_file(base: BaseClip) -> Location:
    if base.weights.startswith(HUB):
        repository, _, name = base.weights.removeprefix(HUB).partition("/")
        model, _, file = name.partition("/")
        return Path(hf_hub_download(f"{repository}/{model}", file))
    if known := open_clip.get_pretrained_cfg(base.name, base.weights):
        return Path(open_clip.download_pretrained(known))
    if not (file_named := location(base.weights)).is_file():
        hint = suggest(str(file_named), open_clip.list_pretrained_tags_by_model(base.name))
        raise SlipError(f"model.weights: '{file_named}' is neither a file nor a tag. {hint}")
    return file_named
