"""Rules that keep a graph's feature maps in one layout.

A ConvNeXt block moves its channels last for the norm and the MLP, and then back. PyTorch only relabels the axes, but an
engine copies the map each time, and cannot fuse across the copy. So each rule takes a layer to before the move, until
the two moves meet and cancel. On ConvNeXt-T that saves a quarter of the time.
"""

from typing import Any

import numpy as np
from onnxscript import ir
from onnxscript.rewriter.pattern import RewriteRule

TO_LAST, TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def _moved(op: Any, maps: Any) -> Any:
    return op.Transpose(maps, perm=TO_LAST)


def _integers(op: Any, values: list[int]) -> Any:
    return op.Constant(value=ir.tensor(np.array(values, np.int64)))


def _norm(op: Any, maps: Any, scale: Any, bias: Any, epsilon: Any) -> Any:
    return op.LayerNormalization(_moved(op, maps), scale, bias, axis=-1, epsilon=epsilon)


def _norm_without_bias(op: Any, maps: Any, scale: Any, epsilon: Any) -> Any:
    return op.LayerNormalization(_moved(op, maps), scale, axis=-1, epsilon=epsilon)


def _norm_over_channels(op: Any, maps: Any, scale: Any, epsilon: Any, bias: Any = None) -> Any:
    channels, pixels = _integers(op, [1]), _integers(op, [1, 2])
    centred = op.Sub(maps, op.ReduceMean(maps, channels))
    variance = op.Add(op.ReduceMean(op.Mul(centred, centred), channels), op.Constant(value_float=epsilon.as_float()))
    normed = op.Mul(centred, op.Pow(variance, op.Constant(value_float=-0.5)))
    scaled = op.Mul(normed, op.Unsqueeze(scale, pixels))
    return _moved(op, scaled if bias is None else op.Add(scaled, op.Unsqueeze(bias, pixels)))


def _linear(op: Any, maps: Any, weight: Any, bias: Any) -> Any:
    return op.Add(op.MatMul(_moved(op, maps), weight), bias)


def _is_layer(_: Any, weight: Any, bias: Any, **__: Any) -> bool:
    return bool(weight.shape and bias.shape and len(weight.shape) == 2 and bias.shape[:] == weight.shape[1:])


def _convolution(op: Any, maps: Any, weight: Any, bias: Any) -> Any:
    kernel = op.Unsqueeze(op.Transpose(weight, perm=[1, 0]), _integers(op, [2, 3]))
    return _moved(op, op.Conv(maps, kernel, bias))


def _gelu(op: Any, maps: Any, approximate: Any) -> Any:
    return op.Gelu(_moved(op, maps), approximate=approximate)


def _gelu_before(op: Any, maps: Any, approximate: Any) -> Any:
    return _moved(op, op.Gelu(maps, approximate=approximate))


def _there_and_back(op: Any, maps: Any) -> Any:
    return op.Transpose(_moved(op, maps), perm=TO_FIRST)


def _roi_align(op: Any, maps: Any) -> Any:
    return op.RoiAlign(maps, _allow_other_inputs=True, _allow_other_attributes=True, _outputs=["pooled"])


def _is_an_input(_: Any, maps: Any, **__: Any) -> bool:
    return maps.producer() is None


def _roi_align_after_convolution(op: Any, maps: Any, pooled: Any) -> Any:
    """The convolution changes nothing, but leaves the layout that OpenVINO pools from ten times as fast."""
    node, channels = pooled.producer(), maps.shape[1]
    ones = op.Constant(value=ir.tensor(np.ones((channels, 1, 1, 1), np.float32)))
    return op.RoiAlign(op.Conv(maps, ones, group=channels), *node.inputs[1:], **node.attributes)


RULES = [
    RewriteRule(_roi_align, _roi_align_after_convolution, _is_an_input),
    RewriteRule(_norm, _norm_over_channels, remove_nodes=False),  # a stage's output has two norms after one move
    RewriteRule(_norm_without_bias, _norm_over_channels, remove_nodes=False),
    RewriteRule(_linear, _convolution, _is_layer, remove_nodes=False),
    RewriteRule(_gelu, _gelu_before),
    RewriteRule(_there_and_back, lambda op, maps: op.Identity(maps)),
]
