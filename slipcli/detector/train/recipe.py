"""The detector's recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from slipcli.detector.model import PromptScoring
from slipcli.detector.network import Network
from slipcli.modeling.poses import PoseCount
from slipcli.modeling.weights import WeightsName
from slipcli.sacl.contrasts import PromptSettings
from slipcli.settings import Place, Settings
from slipcli.teacher.recipe import BaseClip
from slipcli.training.augment import Augmentation
from slipcli.training.recipe import Recipe, Share, SourceSettings

Auto = Literal["auto"]


def _number_or_auto(typed: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(typed.lower() if isinstance(typed, str) else typed)
    except ValidationError as error:
        raise ValueError(
            f"is '{str(typed)[:80]}': {error.errors()[0]['msg'].replace('Input', 'it')}, or auto."
        ) from None


_ONE_ERROR = WrapValidator(_number_or_auto)


class ScaledSource(SourceSettings):
    scale: PositiveFloat = 1.0  # on top of images.scale, for a source of coarser or finer imagery


class NetworkRecipe(Network):
    weights: WeightsName = "timm"  # of the backbone: "timm" downloads those it is named after; or "none"; or a file
    backbone_rate: NonNegativeFloat = 1.0  # the backbone's learning rate, relative to the schedule's
    oriented: bool | None = None  # type: ignore[assignment]  # None: if the data has corners
    frozen: tuple[str, ...] = ()  # timm's names of backbone modules that do not learn
    drop_path: float = Field(default=0, ge=0, lt=1)  # timm's stochastic depth


class Images(Settings):
    # "auto" follows the sizes of the objects.
    size: Annotated[Annotated[int, Field(ge=32)] | Auto, _ONE_ERROR] = 1024  # a crop's longest side, after scaling
    scale: Annotated[PositiveFloat | Auto, _ONE_ERROR] = 1.0
    gsd: PositiveFloat | None = None  # metres per pixel; takes the place of `scale` for images that know theirs
    focus: Share = 0.8  # how often a crop is made to contain an object
    poses: PoseCount = 1  # flips and turns that the trained model averages over when it detects


class SceneAugmentation(Augmentation):
    any_angle: Share = 0.75  # of an oriented detector's crops, where every object in the image has corners


class DetectorPrompts(PromptSettings):
    attributes: bool = True  # false trains on categories alone
    scoring: PromptScoring = "weakest"
    long_views: PositiveInt | None = 4
    cached: NonNegativeInt = 2048  # the most prompts of two or more values that are encoded ahead of training


class Loss(Settings):
    sacl: NonNegativeFloat = 1.0  # the paper's softmax
    presence: NonNegativeFloat = 4.0  # the sigmoid
    box: NonNegativeFloat = 1.0
    mentor: NonNegativeFloat = 2.0  # of the losses against a mentor, if there is one
    mentor_share: float = Field(default=1, gt=0, le=1)  # of each batch's images, that the mentor looks at
    quality: bool = True  # a true prompt should score its box's IoU rather than 1, so that better boxes rank higher
    smoothing: Share = 0.1  # what a wrong value of an object should score, as a share of a true one
    focal: NonNegativeInt = 2  # in the sigmoid loss, an answer counts by its error to this power


class Detection(Settings):
    """How the trained model detects."""

    min_objectness: float = Field(default=0.01, ge=0, lt=1)
    box_voting: bool = True


class Sampling(Settings):
    assigner: Literal["rfla", "max-iou"] = "rfla"
    anchors: PositiveInt = 256  # per image, at most half of them positive
    hard_anchors: NonNegativeInt = 16  # of them, the negatives that made the most confident false proposals
    regions: PositiveInt = 512  # per image, at most a quarter of them positive
    proposals: PositiveInt | None = None  # to draw the regions from; by default, model.proposals


class DetectorRecipe(Recipe):
    """The settings of `train_detector`. docs/recipes.md describes each."""

    teacher: Place | None = None  # gives the text tower and the dictionary
    start_from: Place | None = None  # a detector to fine-tune; it gives the whole network
    mentor: Place | None = None  # a detector whose answers are learned, besides the labels
    clip: BaseClip | None = None  # an untuned CLIP, whose text tower serves if there is neither of those
    dictionary: str | None = None
    sources: list[ScaledSource] = Field(min_length=1)
    model: NetworkRecipe = NetworkRecipe()
    images: Images = Images()
    augment: SceneAugmentation = SceneAugmentation()
    prompts: DetectorPrompts = DetectorPrompts()
    sampling: Sampling = Sampling()
    loss: Loss = Loss()
    detection: Detection = Detection()

    @model_validator(mode="after")
    def _has_a_text_tower(self) -> Self:
        if not (self.teacher or self.start_from or self.clip):
            raise ValueError("needs a 'teacher', a 'clip', or a detector to 'start_from'. Add one.")
        return self
