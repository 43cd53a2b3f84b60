"""The shape of a text tower. Reading it needs no torch."""

from typing import TYPE_CHECKING, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from slipcli.modeling.config import Depth, Width
from slipcli.settings import Settings

if TYPE_CHECKING:
    from open_clip.transformer import TextTransformer


class TextConfig(Settings):
    width: Width = 512
    heads: PositiveInt = 8
    layers: Depth = 12
    mlp_ratio: PositiveFloat = 4.0
    context_length: int = Field(default=77, ge=3, le=4096)
    vocab_size: int = Field(default=49408, ge=49408, le=2**20)  # at least the tokenizer's

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("needs a width that is a multiple of its heads.")
        return self

    def build(self, embed_dim: int, *, quick_gelu: bool) -> "TextTransformer":
        from open_clip.transformer import QuickGELU, TextTransformer
        from torch import nn

        return TextTransformer(
            **self.model_dump(), output_dim=embed_dim, act_layer=QuickGELU if quick_gelu else nn.GELU
        )
