"""Detections drawn on their image."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image

from slipcli.outputs.drawing import colour, draw_boxes, with_legend
from slipcli.outputs.results import Detection, ImageDetections
from slipcli.raster.base import Raster

LONGEST_SIDE = 4096
LEGEND_LINES = 30
SURE = 0.75  # a described value is written on the picture only from this share of its object's score


def draw_detections(raster: Raster, image: ImageDetections, prompts: Sequence[str]) -> Image.Image:
    """`prompts` are all that were asked, so that each has the same colour in every picture."""
    picture = raster.overview(LONGEST_SIDE)
    inks = {prompt: colour(number) for number, prompt in enumerate(prompts)}
    order = np.argsort(-image.scores, kind="stable")  # where labels collide, the best is shown
    labels = list(map(_label, image))
    boxes = image.boxes[order] * np.tile(np.divide(picture.size, (image.width, image.height)), 2)
    drawn = draw_boxes(
        picture, boxes, [labels[row] for row in order], [inks[prompt] for prompt in image.prompts[order]]
    )
    counts = Counter(image.prompts)
    listed = sorted(prompts, key=lambda prompt: not counts[prompt])
    legend = [(f"{prompt} ({counts[prompt]:,})", inks[prompt]) for prompt in listed[:LEGEND_LINES]]
    if len(listed) > LEGEND_LINES:
        legend.append((f"and {len(listed) - LEGEND_LINES:,} more prompts", "white"))
    return with_legend(drawn, legend)


def _label(detection: Detection) -> str:
    """The score, after the value of the first dimension if the model is sure of it."""
    readings = list(detection.attributes.values())[:1]
    first = [reading.value for reading in readings if reading.score >= SURE * detection.score]
    return " ".join([*first, f"{detection.score:.2f}"])
