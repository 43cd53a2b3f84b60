"""A convolutional graph in 8-bit integers, which a CPU multiplies twice as fast as bf16.

The ranges of its activations are measured on random strokes. They span what imagery does, and need none of the user's.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from slipcli.engine.runtime import compiled_graph, operations, read_graph, save_graph, value_of, with_outputs
from slipcli.raster.base import Pixels

PICTURES, SIDE, STROKES = 8, 384, 1500
STEPS, WEIGHT_STEPS = 255, 127
MAX_ERROR = 0.05  # of an output's spread; bf16 has about 0.01

Numbers = NDArray[np.float32]


def write_int8(source: Path, path: Path) -> None:
    """From a graph of one (H, W, 3) image. Nothing is written if its results would stray too far."""
    graph = read_graph(source)
    if not (layers := [node for node in graph.get_ordered_ops() if _gains(node)]):
        return
    for layer, (lowest, highest, weights) in zip(layers, _survey(graph, layers), strict=True):
        _quantise(layer, lowest, highest, weights)
    picture = [strokes(PICTURES)]
    found, wanted = compiled_graph(graph, "int8")(picture), compiled_graph(read_graph(source), "fp32")(picture)
    errors = [np.std(own - exact) / np.std(exact) for own, exact in zip(found.values(), wanted.values(), strict=True)]
    if all(error <= MAX_ERROR for error in errors):
        save_graph(graph, path)


def strokes(seed: int) -> Pixels:
    """Of every size, brightness and direction. The small lie on the large, and some seeds have more colour."""
    random, image = np.random.default_rng(seed), Image.new("RGB", (SIDE, SIDE), "grey")
    draw = ImageDraw.Draw(image)
    for length in np.sort(3 / random.uniform(0.015, 1, STROKES))[::-1]:
        colour = random.normal(random.uniform(-20, 275), 10 * (1 + seed % 4), 3).clip(0, 255).astype(int)
        start, angle = random.uniform(0, SIDE, 2), random.uniform(0, 2 * np.pi)
        end = start + length * np.array([np.cos(angle), np.sin(angle)])
        draw.line([*start, *end], tuple(colour), width=1 + int(length * random.uniform(0.1, 1)))
    return np.array(image)


def _gains(node: Any) -> bool:
    """A convolution with a stride reads each value once, so rounding that would cost as much as it saves."""
    return bool(node.get_type_name() == "Convolution" and node.get_strides() == [1, 1])


def _survey(graph: Any, layers: list[Any]) -> list[tuple[Numbers, Numbers, Numbers]]:
    """For each layer: the (1, C, 1, 1) lowest and highest of its input, and its weights."""
    axes, (inputs, weights) = np.array([0, 2, 3]), zip(*(layer.input_values() for layer in layers), strict=True)
    limits = [limit(maps, axes, True) for maps in inputs for limit in (operations.reduce_min, operations.reduce_max)]
    survey = compiled_graph(with_outputs(graph, limits), "fp32")
    found = list(zip(*(survey([strokes(seed)]).to_tuple() for seed in range(PICTURES)), strict=True))
    lowest, highest = [np.min(own, axis=0) for own in found[::2]], [np.max(own, axis=0) for own in found[1::2]]
    return list(zip(lowest, highest, map(value_of, weights), strict=True))


def _quantise(layer: Any, lowest: Numbers, highest: Numbers, weights: Numbers) -> None:
    """A channel's outliers are shared between the input and the weights, as in SmoothQuant (Xiao and others, 2023)."""
    reach = np.maximum(highest, -lowest).clip(1e-3)
    shares = np.sqrt(reach / np.abs(weights).max(axis=(0, 2, 3), keepdims=True).clip(1e-4))
    low, high = _with_exact_zero((lowest / shares).min(), (highest / shares).max())
    limits = map(_constant, (low * shares, high * shares, low, high))
    maps = operations.fake_quantize(layer.input_value(0), *limits, STEPS + 1)
    layer.input(0).replace_source_output(maps.output(0))

    weights = weights * shares
    steps = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-9) / WEIGHT_STEPS
    integers = operations.constant(np.round(weights / steps).astype(np.int8))
    restored = operations.multiply(operations.convert(integers, "f32"), _constant(steps))
    layer.input(1).replace_source_output(restored.output(0))


def _with_exact_zero(low: float, high: float) -> tuple[float, float]:
    """A range around this one, in which zero falls on a step. Padding is zero."""
    low, high = min(low, 0), max(high, 1e-3)
    step = (high - low) / (STEPS - 1)
    low = np.floor(low / step) * step
    return low, low + STEPS * step


def _constant(values: Any) -> Any:
    return operations.constant(np.asarray(values, np.float32))
