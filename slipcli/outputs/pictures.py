"""Detections drawn on their image."""

from typing import TYPE_CHECKING

import numpy as np
import shapely
from PIL import Image, ImageDraw

from slipcli.outputs.drawing import colour, draw_boxes, with_legend
from slipcli.raster.base import Raster

if TYPE_CHECKING:
    from slipcli.outputs.results import Detection, ImageDetections

LONGEST_SIDE = 4096
LEGEND_LINES = 30
CROWDED = 60  # detections, beyond which labels would hide them
SURE = 0.75  # a described value is written on the picture only from this share of its object's score


def draw_detections(raster: Raster, image: "ImageDetections", longest_side: int) -> Image.Image:
    picture = raster.overview(longest_side).convert("RGB")
    shrink = np.divide(picture.size, (image.width, image.height))
    for _, polygon in image.polygons or ():
        for line in shapely.get_parts(polygon.boundary):
            ImageDraw.Draw(picture).line((shapely.get_coordinates(line) * shrink).ravel().tolist(), "white", 2)

    # Each prompt has the same colour in every picture.
    inks = {prompt: colour(number) for number, prompt in enumerate(image.labels)}
    order = np.argsort(-image.scores, kind="stable")  # where labels collide, the best is shown
    labels = [_label(detection) if len(image) <= CROWDED else "" for detection in image]
    objects = image.objects[order].scaled(*shrink)
    colours = [inks[prompt] for prompt in objects.categories]
    drawn = draw_boxes(picture, objects.boxes, [labels[row] for row in order], colours, objects.corners)

    counts = image.counts
    listed = sorted(image.labels, key=lambda prompt: not counts[prompt])
    legend = [(f"{prompt} ({counts[prompt]:,})", inks[prompt]) for prompt in listed[:LEGEND_LINES]]
    if len(listed) > LEGEND_LINES:
        legend.append((f"and {len(listed) - LEGEND_LINES:,} more prompts", "white"))
    return with_legend(drawn, legend)


def _label(detection: "Detection") -> str:
    """The score, after the value of the first dimension if the model is sure of it."""
    first = list(detection.attributes.values())[:1]
    sure = [value for value, score in first if score >= SURE * detection.score]
    return " ".join([*sure, f"{detection.score:.2f}"])
