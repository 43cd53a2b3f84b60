"""A detector as two graphs. The dense one may run in bf16 or int8; the sparse one has coordinates, in float32."""

from pathlib import Path

import torch
from torch import Tensor

from slipcli.detector.interface import LEVELS
from slipcli.detector.model import Detector
from slipcli.detector.pooling import POOLED_LEVELS
from slipcli.detector.pyramid import Pyramid
from slipcli.engine.tracing import example_pixels, write_graph

EXAMPLE_SIZE, OTHER_SIZE = (210, 270), (97, 150)


def write_dense(detector: Detector, path: Path) -> None:
    example, other = example_pixels(*EXAMPLE_SIZE), example_pixels(*OTHER_SIZE)
    write_graph(detector, _dense, [(example, (0, 1))], path, check_on=[other])


@torch.no_grad()
def write_sparse(detector: Detector, poses: int, path: Path) -> None:
    features = _dense(detector, example_pixels(*EXAMPLE_SIZE))
    examples = [(torch.tensor([EXAMPLE_SIZE], dtype=torch.float32), ()), (torch.tensor(0.0), ())]
    predictions = [(level, (1, 2)) for level in features[:LEVELS]]
    maps = [(level.contiguous().clone(), (2, 3)) for _ in range(poses) for level in features[LEVELS:]]
    write_graph(detector, _sparse, [*examples, *predictions, *maps], path)


def _dense(detector: Detector, image: Tensor) -> list[Tensor]:
    """From an (H, W, 3) image to the RPN's predictions for each level, and then the maps that are pooled from."""
    pyramid = detector.pyramid([image])
    return [*detector.proposer(pyramid), *pyramid.maps[:POOLED_LEVELS]]


def _sparse(detector: Detector, sizes: Tensor, min_objectness: Tensor, *features: Tensor) -> list[Tensor]:
    """From the (1, 2) height and width, the predictions and each pose's maps, to the fields of `Regions`."""
    predictions, maps = list(features[:LEVELS]), list(features[LEVELS:])
    pyramids = [Pyramid(maps[start : start + POOLED_LEVELS]) for start in range(0, len(maps), POOLED_LEVELS)]
    (regions,) = detector.regions_in(pyramids, predictions, sizes, min_objectness)
    return [field for field in regions if field is not None]
