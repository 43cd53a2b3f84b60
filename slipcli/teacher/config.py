"""A teacher's description. Reading it needs no torch."""

from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat, PositiveInt

from slipcli.modeling.config import Depth, ModelConfig, Width
from slipcli.sacl.text_config import TextConfig
from slipcli.settings import Settings
from slipcli.teacher.crops import CropSettings

if TYPE_CHECKING:
    from open_clip import CustomTextCLIP


class VisionConfig(Settings):
    """open_clip's names: a ViT, a ResNet if `layers` is a list, or a timm model."""

    layers: Depth | list[Depth] = 12
    width: Width = 768
    head_width: PositiveInt = 64
    mlp_ratio: PositiveFloat = 4.0
    patch_size: PositiveInt | None = 16
    timm_model_name: str | None = Field(default=None, pattern=r"^[\w.]+$")
    timm_pool: str = "avg"
    timm_proj: str = "linear"


class Architecture(Settings):
    embed_dim: Width
    vision_cfg: VisionConfig
    text_cfg: TextConfig
    quick_gelu: bool = False

    def build(self, image_size: int, *, pretrained_image_tower: bool = False) -> "CustomTextCLIP":
        from open_clip import CustomTextCLIP

        vision = self.vision_cfg.model_dump() | {"image_size": image_size}
        vision["timm_model_pretrained"] = pretrained_image_tower
        return CustomTextCLIP(self.embed_dim, vision, self.text_cfg.model_dump(), self.quick_gelu)


class TeacherConfig(ModelConfig):
    architecture: Architecture
    crop: CropSettings
