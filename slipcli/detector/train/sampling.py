"""The few anchors and regions of an image that a training step learns from.

No shape here depends on the data, since a GPU would have to wait for the host to learn it. Masks say what counts.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from slipcli.detector.anchors import Anchors
from slipcli.detector.geometry import UPRIGHT, Geometry
from slipcli.detector.rpn import Proposals
from slipcli.detector.train.assignment import (
    IOU_IGNORED_ABOVE,
    NO_ANCHOR,
    assign_by_overlap,
    assign_by_receptive_field,
    closest,
    is_among,
    is_ignored,
)
from slipcli.detector.train.recipe import Sampling
from slipcli.detector.train.targets import Targets

MATCH_IOU = 0.5
_ASSIGNERS = {"rfla": assign_by_receptive_field, "max-iou": assign_by_overlap}


class Sampled(NamedTuple):
    """N anchors or regions. The positive ones come first, among the first P."""

    items: Tensor  # (N,) anchors' numbers, or (N, 4 or 5) regions
    is_used: Tensor  # (N,) false where there were too few to choose from
    objects: Tensor  # (P,) the object that each matches, if it is positive
    is_positive: Tensor  # (P,)


def sample_anchors(
    anchors: Anchors, proposals: Proposals, targets: Targets, sampling: Sampling, geometry: Geometry
) -> Sampled:
    """At most half of the sample is positive. The first negatives are those of the boldest false proposals."""
    upright = geometry.envelope(targets.boxes)
    assignment = _ASSIGNERS[sampling.assigner](anchors, upright)
    chosen, is_positive = _at_random(sampling.anchors // 2, assignment.anchors != NO_ANCHOR)

    boldest = geometry.envelope(proposals.boxes[: sampling.anchors])
    is_mistake = closest(boldest, upright, UPRIGHT.iou)[0] < IOU_IGNORED_ABOVE
    mistakes, is_mistake = _first(sampling.hard_anchors, is_mistake & ~is_ignored(boldest, targets.ignore_regions))
    drawn = torch.randint(len(anchors.boxes), (2 * sampling.anchors,), device=mistakes.device)
    others = torch.cat([proposals.anchors[mistakes], drawn])

    boxes = anchors.boxes[others]
    is_negative = assignment.is_background(boxes) & ~is_ignored(boxes, targets.ignore_regions)
    is_negative &= ~is_among(others, assignment.anchors, len(anchors.boxes))
    is_negative[: len(mistakes)] &= is_mistake

    taken, is_used = _first(sampling.anchors, torch.cat([is_positive, is_negative]))
    numbers = torch.cat([assignment.anchors[chosen].clamp(min=0), others])[taken]
    return Sampled(numbers, is_used, assignment.objects[chosen], is_positive)


def sample_regions(proposals: Tensor, targets: Targets, count: int, geometry: Geometry) -> Sampled:
    """The objects themselves are proposals too. At most a quarter of the sample is positive."""
    overlaps, matches = closest(proposals, targets.boxes, partial(matching_iou, geometry, targets.has_shape))
    is_match = overlaps >= MATCH_IOU
    candidates = torch.cat([targets.boxes, proposals])
    objects = torch.cat([torch.arange(len(targets.boxes), device=matches.device), matches])
    most = max(count // 4, 1) if len(targets.boxes) else 0
    chosen, is_positive = _at_random(most, torch.cat([torch.ones_like(targets.has_shape), is_match]))

    is_free = ~is_match & ~is_ignored(geometry.envelope(proposals), targets.ignore_regions)
    background, is_background = _at_random(count, is_free)
    taken, is_used = _first(count, torch.cat([is_positive, is_background]))
    regions = torch.cat([candidates[chosen], proposals[background]])[taken]
    return Sampled(regions, is_used, objects[chosen], is_positive)


def matching_iou(geometry: Geometry, has_shape: Tensor, boxes: Tensor, objects: Tensor) -> Tensor:
    """(N, G). An object whose orientation is unknown is compared with the upright boxes around the others."""
    upright = UPRIGHT.iou(geometry.envelope(boxes), geometry.envelope(objects))
    return upright if geometry is UPRIGHT else torch.where(has_shape, geometry.iou(boxes, objects), upright)


def _first(count: int, is_wanted: Tensor) -> tuple[Tensor, Tensor]:
    """`count` places, the wanted ones first and in their order; and whether each is wanted."""
    places = (~is_wanted).byte().argsort(stable=True)[:count]
    return places, is_wanted[places]


def _at_random(count: int, is_wanted: Tensor) -> tuple[Tensor, Tensor]:
    shuffled = torch.randperm(len(is_wanted), device=is_wanted.device)
    places, is_found = _first(count, is_wanted[shuffled])
    return shuffled[places], is_found
