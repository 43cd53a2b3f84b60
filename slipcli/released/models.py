"""The configuration that the authors' weights were trained under."""

from dataclasses import replace
from pathlib import Path

from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from slipcli.detector.model import Detector, DetectorConfig
from slipcli.detector.network import Network
from slipcli.errors import SlipError, option
from slipcli.released.checkpoints import Weights, detector_weights, is_detector, read_checkpoint, teacher_weights
from slipcli.sacl.text_config import TextConfig
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.model import Teacher, TeacherConfig
from slipcli.teacher.pretrained import CLIP_DEVIATION, CLIP_MEAN, architecture_of
from slipcli.teacher.recipe import BaseClip
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.dictionary_file import load_dictionary

LEARNED_SPELLINGS = {"Aerial Support Aircraft": "AerialSupport Aircraft", "On the nose": "One the nose"}
BACKBONES = {96: "convnext_tiny", 192: "convnext_large"}  # by the width of the stem
_FIRST_QUERY = "transformer.resblocks.0.attn.q_proj.weight"


def released_model(path: Path, teacher: Path | None) -> Teacher | Detector:
    released = read_checkpoint(path)
    if is_detector(released) and not teacher and f"text_encoder.{_FIRST_QUERY}" not in released:
        mend = f"Give the authors' teacher file with {option('teacher')}."
        raise SlipError(f"{path} lacks part of its text tower. {mend}")
    model: Teacher | Detector
    try:
        if is_detector(released):
            weights = detector_weights(released, _lender(teacher) if teacher else {})
            model = blank_detector(BACKBONES[len(weights["backbone.timm.stem.0.weight"])])
            model.load_foreign_weights(weights)
        else:
            model = blank_teacher()
            model.load_state_dict(teacher_weights(released))
    except (KeyError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:240]
        raise SlipError(
            f"{path} is not laid out as the released SLIP-RS models are ({cause}). Check the file."
        ) from None
    return model


def _lender(path: Path) -> Weights:
    weights = read_checkpoint(path)
    if _FIRST_QUERY not in weights:
        raise SlipError(f"{path} is not the authors' teacher. Give {option('teacher')} their RemoteCLIP-FG file.")
    return weights


def blank_teacher() -> Teacher:
    dictionary = _learned_dictionary()
    config = TeacherConfig(
        dictionary=dictionary,
        categories=[category for category, dimensions in dictionary.categories.items() if dimensions],
        keep_order=True,
        mean=CLIP_MEAN,
        deviation=CLIP_DEVIATION,
        architecture=architecture_of(BaseClip()),
        crop=CropSettings(),
    )
    return Teacher(config)


def blank_detector(backbone: str) -> Detector:
    dictionary = _learned_dictionary()
    config = DetectorConfig(
        dictionary=dictionary,
        categories=list(dictionary.categories),
        keep_order=True,
        mean=IMAGENET_DEFAULT_MEAN,
        deviation=IMAGENET_DEFAULT_STD,
        scoring="joined",
        network=Network(backbone=backbone),
        text=TextConfig(),
        embed_dim=512,
        quick_gelu=True,
    )
    return Detector(config)


def _learned_dictionary() -> Dictionary:
    """The paper's dictionary as the models learned to spell it, with the right spellings as aliases."""
    paper = load_dictionary()
    categories = {
        category: {name: [LEARNED_SPELLINGS.get(value, value) for value in values] for name, values in own.items()}
        for category, own in paper.categories.items()
    }
    aliases = {alias: name for alias, name in paper.aliases.items() if name not in LEARNED_SPELLINGS}
    return replace(paper, categories=categories, aliases=aliases | LEARNED_SPELLINGS)
