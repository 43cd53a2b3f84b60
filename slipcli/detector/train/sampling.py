"""The few anchors and regions of an image that a training step learns from."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_iou

from slipcli.detector.anchors import Anchors
from slipcli.detector.rpn import ANCHOR_CODER, Proposals, SampledAnchors
from slipcli.detector.train.assignment import (
    IOU_IGNORED_ABOVE,
    assign_by_overlap,
    assign_by_receptive_field,
    closest,
    is_ignored,
)
from slipcli.detector.train.recipe import Sampling
from slipcli.detector.train.targets import Targets

MATCH_IOU = 0.5
_ASSIGNERS = {"rfla": assign_by_receptive_field, "max-iou": assign_by_overlap}


class SampledRegions(NamedTuple):
    boxes: Tensor  # the positive ones first
    objects: Tensor  # the object that each positive one matches


def sample_anchors(anchors: Anchors, proposals: Proposals, targets: Targets, sampling: Sampling) -> SampledAnchors:
    """At most half of the sample is positive."""
    assignment = _ASSIGNERS[sampling.assigner](anchors, targets.boxes)
    chosen = _choose(sampling.anchors // 2, assignment.anchors)
    positives = assignment.anchors[chosen]
    offsets = ANCHOR_CODER.encode_single(targets.boxes[assignment.objects[chosen]], anchors.boxes[positives])

    boldest = proposals.boxes[: sampling.anchors]
    is_mistake = closest(boldest, targets.boxes, box_iou)[0] < IOU_IGNORED_ABOVE
    is_mistake &= ~is_ignored(boldest, targets.ignore_regions)
    mistakes = proposals.anchors[: len(boldest)][is_mistake][: sampling.hard_anchors]
    others = torch.cat([mistakes, torch.randint(len(anchors.boxes), (2 * sampling.anchors,), device=mistakes.device)])
    boxes = anchors.boxes[others]
    is_negative = assignment.is_background(boxes) & ~is_ignored(boxes, targets.ignore_regions)
    negatives = others[is_negative & ~torch.isin(others, assignment.anchors)]
    numbers = torch.cat([positives, negatives])[: sampling.anchors]
    return SampledAnchors(numbers, offsets, torch.arange(len(numbers), device=numbers.device) < len(positives))


def sample_regions(proposals: Tensor, targets: Targets, count: int) -> SampledRegions:
    """The objects themselves are proposals too. At most a quarter of the sample is positive."""
    overlaps, matches = closest(proposals, targets.boxes, box_iou)
    is_match = overlaps >= MATCH_IOU
    positives = torch.cat([targets.boxes, proposals[is_match]])
    objects = torch.cat([torch.arange(len(targets.boxes), device=matches.device), matches[is_match]])
    chosen = _choose(max(count // 4, 1), positives)
    background = proposals[~is_match & ~is_ignored(proposals, targets.ignore_regions)]
    background = background[_choose(count - len(chosen), background)]
    return SampledRegions(torch.cat([positives[chosen], background]), objects[chosen])


def _choose(count: int, among: Tensor) -> Tensor:
    return torch.randperm(len(among), device=among.device)[:count]
