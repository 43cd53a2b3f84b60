"""Faster ways to compute the same layers on a CPU. Parameters and results stay as they are."""

import copy
import ctypes
import platform
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from open_clip.transformer import Attention
from timm.layers.mlp import Mlp
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

Model = TypeVar("Model", bound=nn.Module)

MIN_ROWS_FOR_ONEDNN = 128
MAX_HIDDEN_VALUES = 2**22
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def sped_up(model: Model) -> Model:
    """The model with the faster layers, if it is on a CPU. It shares its weights with `model`, which stays plain."""
    if not next(model.parameters()).is_cpu:
        return model
    twin = _sharing_weights(model)
    use_cpu_kernels(twin)
    return twin


def _sharing_weights(module: Model) -> Model:
    twin = copy.copy(module)
    twin._modules = {name: None if own is None else _sharing_weights(own) for name, own in module._modules.items()}
    return twin


def use_cpu_kernels(model: nn.Module) -> None:
    """In place. On another device, the layers take their usual paths."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
        elif type(module) is Attention:
            module.__class__ = _Attention
        elif type(module) is Mlp and isinstance(module.fc1, nn.Linear):
            module.__class__ = _Mlp
        elif type(module) is nn.Conv2d and _is_large_depthwise(module):
            module.__class__ = _DepthwiseConv


def keep_freed_memory() -> None:
    """glibc returns every large tensor to the system, and the next step then pays a page fault for each 4 kB."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As a 1x1 convolution, which goes to oneDNN. In float32 a product goes to MKL, at half the speed on AMD's CPUs."""
    rows = input.shape[:-1].numel()
    if not input.is_cpu or torch.is_autocast_enabled("cpu") or rows < MIN_ROWS_FOR_ONEDNN:
        return functional.linear(input, weight, bias)
    pixels = input.reshape(1, 1, rows, -1).permute(0, 3, 1, 2)
    output = functional.conv2d(pixels, weight[:, :, None, None], bias)
    return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight, self.bias)


class _Attention(Attention):  # type: ignore[misc]
    """Its q, k and v are no modules, so their products are caught as they are called."""

    def forward(self, *arguments: Any, **options: Any) -> Any:
        with _Redirect():
            return super().forward(*arguments, **options)


class _Redirect(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_linear if func is functional.linear else func)(*args, **kwargs or {})


class _Mlp(Mlp):
    """A large hidden layer is computed in parts, and again in the backward pass: that is cheaper than storing it."""

    def forward(self, x: Tensor) -> Tensor:
        plain: Callable[[Tensor], Tensor] = super().forward
        rows = max(MAX_HIDDEN_VALUES // len(self.fc1.weight), 1)
        if not x.is_cpu or x.shape[:-1].numel() <= rows:
            return plain(x)
        parts = [checkpoint(plain, part, use_reentrant=False) for part in x.flatten(0, -2).split(rows)]
        return torch.cat(parts).view(*x.shape[:-1], -1)


def _is_large_depthwise(conv: nn.Conv2d) -> bool:
    reach = conv.kernel_size[0] // 2
    keeps_size = conv.padding == (reach, reach) and conv.kernel_size == (2 * reach + 1,) * 2
    is_plain = conv.stride == conv.dilation == (1, 1) and conv.padding_mode == "zeros"
    return conv.groups == conv.in_channels == conv.out_channels and reach > 1 and keeps_size and is_plain


class _DepthwiseConv(nn.Conv2d):
    """PyTorch has no tuned kernel for this weight gradient. But it is itself a depthwise convolution, of the input
    with the output's gradient, and the forward kernel does that many times faster."""

    def forward(self, input: Tensor) -> Tensor:
        if not input.is_cpu:
            return super().forward(input)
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
            torch.empty_like(weight).copy_(torch.cat(per_image).sum(dim=0)[:, None]),  # DDP wants the same strides
            gradient.sum(dim=(0, 2, 3)) if context.needs_input_grad[2] else None,
        )
