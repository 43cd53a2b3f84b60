"""Which anchors and regions learn from which objects."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_area, box_iou

from slipcli.detector.anchors import Anchors

RFLA_SHRINK = 0.9
RFLA_IGNORED_ABOVE = 0.8
IOU_POSITIVE, IOU_IGNORED_ABOVE = 0.7, 0.3
PAIRS_AT_ONCE = 2**19
NO_ANCHOR = -1


class Assignment(NamedTuple):
    anchors: Tensor  # numbers of the positive anchors, among entries of NO_ANCHOR
    objects: Tensor  # the object that each belongs to
    is_background: Callable[[Tensor], Tensor]  # of other anchors' boxes; only those that are sampled are ever asked


def receptive_field_score(anchors: Tensor, objects: Tensor) -> Tensor:
    """RFLA's 1 / (1 + KL) between boxes seen as Gaussians. The two (..., 4) arguments broadcast."""
    sizes = objects[..., 2:] - objects[..., :2]
    ratios = (anchors[..., 2:] - anchors[..., :2]) / sizes
    offsets = (anchors[..., 2:] + anchors[..., :2] - objects[..., 2:] - objects[..., :2]) / sizes
    per_axis = ratios.square() + offsets.square() - 2 * ratios.log()
    return 2 / (per_axis[..., 0] + per_axis[..., 1])


def assign_by_receptive_field(anchors: Anchors, boxes: Tensor) -> Assignment:
    """RFLA. KL grows with the distance along each axis, so an object's best two anchors lie next to its centre."""
    candidates = anchors.around((boxes[:, :2] + boxes[:, 2:]) / 2, reach=1)
    near = anchors.boxes[candidates]
    inset = (near[..., 2:] - near[..., :2]) * (1 - RFLA_SHRINK) / 2
    shrunk = near + torch.cat([inset, -inset], dim=2)
    first, first_objects = _best(candidates, receptive_field_score(near, boxes[:, None]), 2)
    second, second_objects = _best(candidates, receptive_field_score(shrunk, boxes[:, None]), 1)
    second = second.masked_fill(is_among(second, first, len(anchors.boxes)), NO_ANCHOR)

    def is_background(others: Tensor) -> Tensor:
        return closest(others, boxes, lambda a, b: receptive_field_score(a[:, None], b))[0] < RFLA_IGNORED_ABOVE

    return Assignment(torch.cat([first, second]), torch.cat([first_objects, second_objects]), is_background)


def assign_by_overlap(anchors: Anchors, boxes: Tensor) -> Assignment:
    """Faster R-CNN's max-IoU rule: well-overlapping anchors, and each object's best one."""
    overlaps, owners = closest(anchors.boxes, boxes, box_iou)
    best_overlaps, best = closest(boxes, anchors.boxes, box_iou)
    claimed, claimants = _best(best[:, None], best_overlaps[:, None], 1)
    numbers = torch.arange(len(anchors.boxes) if len(boxes) else 0, device=boxes.device)
    is_positive = (overlaps[numbers] >= IOU_POSITIVE) & ~is_among(numbers, claimed, len(anchors.boxes))

    def is_background(others: Tensor) -> Tensor:
        return closest(others, boxes, box_iou)[0] < IOU_IGNORED_ABOVE

    positives = torch.cat([claimed, numbers.masked_fill(~is_positive, NO_ANCHOR)])
    return Assignment(positives, torch.cat([claimants, owners[numbers]]), is_background)


def _best(candidates: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each object's best `count` anchors. An anchor that several want goes to the one that it fits best."""
    scores, columns = scores.masked_fill(candidates < 0, -1).topk(count, dim=1)
    by_score = scores.flatten().argsort(descending=True, stable=True)
    numbers, by_number = candidates.gather(1, columns).flatten()[by_score].sort(stable=True)
    is_first = numbers != torch.cat([numbers.new_full((1,), NO_ANCHOR), numbers])[:-1]
    return numbers.masked_fill(~is_first, NO_ANCHOR), by_score[by_number] // count


def is_among(numbers: Tensor, others: Tensor, anchor_count: int) -> Tensor:
    """`torch.isin` for anchors' numbers, which on a GPU would wait for the host."""
    is_other = numbers.new_zeros(anchor_count + 1, dtype=torch.bool).index_fill_(0, others - NO_ANCHOR, True)
    return is_other[numbers - NO_ANCHOR]


def closest(boxes: Tensor, others: Tensor, measure: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """For each box, the highest `measure` over the others and which has it, in bounded memory. With none, zeros."""
    if not len(others) or not len(boxes):
        return boxes.new_zeros(len(boxes)), boxes.new_zeros(len(boxes), dtype=torch.long)
    parts = [measure(part, others).max(dim=1) for part in boxes.split(max(PAIRS_AT_ONCE // len(others), 1))]
    return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])


def is_ignored(boxes: Tensor, ignore_regions: Tensor) -> Tensor:
    """Whether an ignore region covers too much of a box for it to count as background."""

    def cover(some: Tensor, regions: Tensor) -> Tensor:
        sides = torch.minimum(some[:, None, 2:], regions[:, 2:]) - torch.maximum(some[:, None, :2], regions[:, :2])
        return torch.div(sides.clamp(min=0).prod(dim=2), box_area(some)[:, None])

    return closest(boxes, ignore_regions, cover)[0] > IOU_IGNORED_ABOVE
