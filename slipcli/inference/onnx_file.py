"""A detector and its prompts as one ONNX graph, from pixels to detections."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import torch
from onnxscript import ir
from torch import Tensor
from torch.nn.functional import interpolate

from slipcli import __version__
from slipcli.detector.geometry import UPRIGHT
from slipcli.detector.interface import Regions
from slipcli.detector.model import Detector
from slipcli.engine.tracing import example_pixels, refusing, trace
from slipcli.inference.queries import Search
from slipcli.structures.nms import MAX_IOU, MAX_ROTATED_IOU
from slipcli.structures.oriented import rotated_iou

EXAMPLE_SIZE = (210, 270)  # after resizing
HALF = 0.5001  # a little more, for the rounding errors of float32


def write_onnx(detector: Detector, search: Search, scale: float, poses: int, path: Path) -> None:
    example = example_pixels(*(round(side / scale) for side in EXAMPLE_SIZE))
    outputs = ["boxes", "scores", "prompts", *["corners"] * detector.config.network.oriented]
    with refusing():
        detect = partial(_detect, search=search, scale=scale, poses=poses)
        graph = trace(detector, detect, [(example, (0, 1))], input_names=["image"], output_names=outputs)
    graph.graph.inputs[0].shape = ir.Shape(["height", "width", 3])
    for output in graph.graph.outputs:
        output.shape = ir.Shape(["detections", *(output.shape or ())[1:]])
    settings = {"prompts": search.labels, "min_score": search.min_score, "scale": scale, "poses": poses}
    graph.metadata_props.update({name: json.dumps(value) for name, value in settings.items()})
    graph.producer_name, graph.producer_version = "slip", __version__
    ir.save(graph, path, format="protobuf")


def _detect(detector: Detector, image: Tensor, *, search: Search, scale: float, poses: int) -> list[Tensor]:
    """What `detect` does with an (H, W, 3) image that is one tile."""
    seen = _resized(image.movedim(-1, 0), scale)
    (regions,) = detector([seen], poses)
    scores = search.embeddings.logits(regions.embeddings, torch).sigmoid()
    has_area = (regions.boxes[:, 2:] > regions.boxes[:, :2]).all(dim=1)
    is_found = (scores >= search.min_score) & has_area[:, None]

    candidates = is_found.any(dim=1).nonzero()[:, 0]
    regions = Regions(*(field if field is None else field[candidates] for field in regions))
    scores = scores[candidates]
    rows, prompts = _survivors(*_rivals(regions), scores, is_found[candidates]).nonzero().unbind(1)
    order = scores[rows, prompts].argsort(descending=True)
    rows, prompts = rows[order], prompts[order]

    back = torch.tensor([image.shape[1], image.shape[0]]) / torch.tensor([seen.shape[2], seen.shape[1]])
    found = [regions.boxes[rows] * back.repeat(2), scores[rows, prompts], prompts]
    return found if regions.corners is None else [*found, regions.corners[rows] * back]


def _resized(image: Tensor, scale: float) -> Tensor:
    """As Pillow does all but tall images: along the rows and then down the columns, rounding after each."""
    if scale == 1:
        return image
    height, width = (torch.sym_max(1, round(side * scale)) for side in image.shape[1:])
    passes: Any = [(image.shape[1], width), (height, width)]
    levels = image[None].float()
    for size in passes:
        levels = (interpolate(levels, size, mode="bilinear", antialias=True) + HALF).floor()
    return levels[0].to(torch.uint8)


def _rivals(regions: Regions[Tensor]) -> tuple[Tensor, Tensor]:
    """The pairs that overlap too much for both to stay, in both orders."""
    overlaps = UPRIGHT.iou(regions.boxes, regions.boxes)
    first, second = (overlaps > (MAX_IOU if regions.corners is None else 0)).nonzero().unbind(1)
    if regions.corners is None:
        return first.clone(), second.clone()  # a loop may not take two views of one tensor
    corners = regions.corners.double()
    is_rival = rotated_iou(corners[first], corners[second], torch) > MAX_ROTATED_IOU
    return first[is_rival], second[is_rival]


def _survivors(first: Tensor, second: Tensor, scores: Tensor, is_found: Tensor) -> Tensor:
    """(regions, prompts): greedy NMS. A box stays unless a better rival stays, so that is repeated until it settles."""
    is_tie_won = (scores[first] == scores[second]) & (first < second)[:, None]
    beats = ((scores[first] > scores[second]) | is_tie_won).float()
    found = is_found.float()

    def is_unsettled(stays: Tensor, before: Tensor) -> Tensor:
        return (stays - before).abs().sum() > 0

    def again(stays: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        defeats = torch.zeros_like(stays).index_put((second,), beats * stays[first], accumulate=True)
        return found * (defeats == 0), stays.clone()

    stays: Tensor = torch.while_loop(is_unsettled, again, (found.clone(), torch.zeros_like(found)))[0]
    return stays > 0
