"""A faster backward pass for ConvNeXt's depthwise convolutions on CPU.

PyTorch has no tuned CPU kernel for the weight gradient of a large depthwise filter. That gradient is itself a
depthwise convolution, of the input with the output's gradient, and the forward kernel does it many times faster.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def speed_up_depthwise(model: nn.Module) -> None:
    """In place. Parameters and results stay the same."""
    for module in model.modules():
        if type(module) is nn.Conv2d and module.groups == module.in_channels == module.out_channels:
            reach = module.kernel_size[0] // 2
            is_plain = module.stride == module.dilation == (1, 1) and module.padding_mode == "zeros"
            if (
                is_plain
                and reach > 1
                and module.padding == (reach, reach)
                and module.kernel_size == (2 * reach + 1,) * 2
            ):
                module.__class__ = _DepthwiseConv


class _DepthwiseConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else input.dtype
        bias = None if self.bias is None else self.bias.to(dtype)
        output: Tensor = _Depthwise.apply(input.to(dtype), self.weight.to(dtype), bias)
        return output


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(images, weight)
        return functional.conv2d(images, weight, bias, padding=weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (images, weight), (gradient,) = context.saved_tensors, gradients
        options = {"padding": weight.shape[-1] // 2, "groups": len(weight)}
        per_image = [
            functional.conv2d(image, own.transpose(0, 1), **options)
            for image, own in zip(images.split(1), gradient.split(1), strict=True)
        ]
        return (
            functional.conv2d(gradient, weight.flip(2, 3), **options),
            torch.cat(per_image).sum(dim=0)[:, None],
            gradient.sum(dim=(0, 2, 3)) if context.needs_input_grad[2] else None,
        )
