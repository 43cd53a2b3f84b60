"""ConvNeXt inference on a CPU, with the same float32 arithmetic as timm's and far less memory traffic.

A block's MLP treats each pixel alone. So it runs on a few thousand pixels at a time, which stay in the cache, with
oneDNN applying the GELU inside the first product.
"""

from typing import Any

import torch
from timm.layers.mlp import Mlp
from timm.models import ConvNeXt
from torch import Tensor, nn
from torch.nn import functional

HIDDEN_VALUES_AT_ONCE = 2**20
MIN_PIXELS_AT_ONCE = 1024  # so that wide layers do not spend their time fetching weights


def can_fuse(model: Any, images: Tensor) -> bool:
    is_plain_inference = not (model.training or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    if not (isinstance(model, ConvNeXt) and images.is_cpu and is_plain_inference):
        return False
    block: Any = model.get_submodule("stages.0.blocks.0")
    is_first_version = isinstance(block.mlp, Mlp) and isinstance(block.mlp.fc1, nn.Linear | nn.Conv2d)
    is_first_version = is_first_version and block.gamma is not None
    has_usual_layers = isinstance(block.norm, nn.LayerNorm) and type(block.mlp.act).__name__ == "GELU"
    return is_first_version and has_usual_layers and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def fused_maps(model: Any, images: Tensor) -> list[Tensor]:
    """Each stage's output."""
    features, maps = model.stem(images), []
    for stage in model.stages:
        features = stage.downsample(features)
        for block in stage.blocks:
            features = _block(block, features)
        maps.append(features)
    return maps


def _block(block: Any, features: Tensor) -> Tensor:
    linear, norm, mlp = torch.ops.mkldnn._linear_pointwise, block.norm, block.mlp
    mixed: Tensor = block.conv_dw(features).permute(0, 2, 3, 1).contiguous()
    shortcut = block.shortcut(features).permute(0, 2, 3, 1)
    first, second = mlp.fc1.weight.flatten(1), mlp.fc2.weight.flatten(1)
    step = max(MIN_PIXELS_AT_ONCE, HIDDEN_VALUES_AT_ONCE // len(first))
    for pixels, before in zip(mixed.flatten(0, 2).split(step), shortcut.flatten(0, 2).split(step), strict=True):
        normed = functional.layer_norm(pixels, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
        change = linear(linear(normed, first, mlp.fc1.bias, "gelu", [], "none"), second, mlp.fc2.bias, "none", [], "")
        torch.addcmul(before, change, block.gamma, out=pixels)
    return mixed.permute(0, 3, 1, 2)
