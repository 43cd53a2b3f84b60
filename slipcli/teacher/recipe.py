"""The teacher's recipe."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from slipcli.modeling.weights import WeightsName
from slipcli.sacl.contrasts import PromptSettings
from slipcli.settings import Place, Settings
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.model import Architecture
from slipcli.training.augment import Augmentation
from slipcli.training.recipe import Recipe, SourceSettings


class BaseClip(Settings):
    name: str = "ViT-B-32-quickgelu"  # of an open_clip architecture
    # An open_clip tag, a file, or `hf:owner/repository/file`. With `custom`: "timm" for its image tower, or "none".
    weights: WeightsName = "hf:chendelong/RemoteCLIP/RemoteCLIP-ViT-B-32.pt"
    custom: Architecture | None = None  # takes the place of `name`


class Lora(Settings):
    rank: PositiveInt = 2
    alpha: PositiveFloat = 1.0


class TeacherPrompts(PromptSettings):
    negatives: NonNegativeInt = 15
    atomic: bool = True  # besides its random view, contrast each of an object's values alone, as labelling will


class CropAugmentation(Augmentation):
    any_angle: bool = False  # turn by any angle, not only by quarters


class TeacherRecipe(Recipe):
    """The settings of `tune_teacher`. docs/recipes.md describes each."""

    sources: list[SourceSettings] = Field(min_length=1)
    dictionary: str | None = None
    model: BaseClip = BaseClip()
    image_weights: Place | None = None  # for a timm image tower, such as a detector's exported backbone
    lora: Lora | None = Lora()
    train_all: bool = False  # every weight learns, not only the adapters and the temperature
    crop: CropSettings = CropSettings()
    augment: CropAugmentation = CropAugmentation()
    prompts: TeacherPrompts = TeacherPrompts()
