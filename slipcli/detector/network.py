"""The settings that give a detector's network its shape."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from slipcli.modeling.config import Width
from slipcli.settings import Settings


class Network(Settings):
    """The defaults are the released SLIP-RS-T."""

    backbone: Annotated[str, Field(pattern=r"^[\w.\-]+$")] = "convnext_tiny.dinov3_lvd1689m"
    depths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] | None = (
        None  # blocks kept of a ConvNeXt's stages
    )
    normalised: bool = False  # whether each of the backbone's maps is normalised, pixel by pixel
    pyramid_width: Width = 256
    head_width: Width = 1024
    part_heads: int = Field(default=0, ge=0, le=64)  # with any, a region is embedded mainly by attention to its parts
    anchor_scale: PositiveFloat = 8.0  # an anchor's side, in strides
    proposals: PositiveInt = 3000
    oriented: bool = False
