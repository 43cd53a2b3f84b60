"""The region proposal network."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import clip_boxes_to_image, nms

from slipcli.detector.anchors import ASPECTS, Anchors, anchors_for
from slipcli.detector.assignment import Assignment, choose, is_ignored
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.targets import Targets

NMS_IOU = 0.7
_CODER = BoxCoder((1.0, 1.0, 1.0, 1.0))

Assigner = Callable[[Anchors, Tensor], Assignment]


class Proposals(NamedTuple):
    boxes: Tensor
    objectness: Tensor  # falling


class ProposalNetwork(nn.Module):
    def __init__(self, width: int, anchor_scale: float) -> None:
        super().__init__()
        self.anchor_scale = anchor_scale
        self.conv = nn.Conv2d(width, width, 3, padding=1)
        self.objectness = nn.Linear(width, len(ASPECTS))
        self.offsets = nn.Linear(width, 4 * len(ASPECTS))
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.01 if name.endswith("weight") else 0)

    @torch.no_grad()
    def propose(
        self, pyramid: Pyramid, sizes: list[tuple[int, int]], count: int, min_objectness: float = 0.0
    ) -> list[Proposals]:
        """At most `count` from each level and in all, for images of these heights and widths."""
        anchors = self._anchors(pyramid)
        found: list[list[Proposals]] = [[] for _ in sizes]
        for level, level_anchors in zip(pyramid.maps, anchors.boxes.split(anchors.counts), strict=True):
            hidden = self.conv(level).relu_().permute(0, 2, 3, 1).flatten(1, 2)
            logits, best = self.objectness(hidden).flatten(1).float().topk(min(count, len(level_anchors)))
            for image, size in enumerate(sizes):
                scores = logits[image].sigmoid()
                numbers = best[image][scores >= min_objectness]
                offsets = self._own_offsets(hidden[image, numbers // len(ASPECTS)], numbers % len(ASPECTS))
                boxes = clip_boxes_to_image(_CODER.decode_single(offsets, level_anchors[numbers]), size)
                has_area = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
                boxes, scores = boxes[has_area], scores[: len(numbers)][has_area]
                kept = nms(boxes, scores, NMS_IOU)
                found[image].append(Proposals(boxes[kept], scores[kept]))
        return [_best_of(levels, count) for levels in found]

    def losses(self, pyramid: Pyramid, targets: list[Targets], assign: Assigner, samples: int) -> dict[str, Tensor]:
        """The head runs again on the sampled anchors alone, which spares a dense backward pass."""
        anchors = self._anchors(pyramid)
        drawn = [_sample_anchors(anchors, own, assign, samples) for own in targets]
        numbers, wanted, is_object = (torch.cat(parts) for parts in zip(*drawn, strict=True))
        images = torch.cat([torch.full_like(own[0], image) for image, own in enumerate(drawn)])
        levels, rows, columns, shapes = anchors.locate(numbers)
        kernel = self.conv.weight.permute(0, 2, 3, 1).flatten(1)
        hidden = functional.linear(pyramid.patches(images, levels, rows, columns), kernel, self.conv.bias).relu()
        logits = self.objectness(hidden).float().gather(1, shapes[:, None])[:, 0]
        errors = self._own_offsets(hidden, shapes)[is_object] - wanted
        objectness = functional.binary_cross_entropy_with_logits(logits, is_object.float(), reduction="sum")
        count = max(len(numbers), 1)
        return {"objectness": objectness / count, "proposal_box": errors.abs().sum() / count}

    def _own_offsets(self, hidden: Tensor, shapes: Tensor) -> Tensor:
        offsets: Tensor = self.offsets(hidden).float().unflatten(1, (len(ASPECTS), 4))
        return offsets.gather(1, shapes[:, None, None].expand(-1, 1, 4))[:, 0]

    def _anchors(self, pyramid: Pyramid) -> Anchors:
        return anchors_for(pyramid.shapes, self.anchor_scale, pyramid.maps[0].device)


def _best_of(levels: list[Proposals], count: int) -> Proposals:
    boxes, scores = (torch.cat(parts) for parts in zip(*levels, strict=True))
    best = scores.argsort(descending=True, stable=True)[:count]
    return Proposals(boxes[best], scores[best])


def _sample_anchors(
    anchors: Anchors, targets: Targets, assign: Assigner, samples: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Anchor numbers, the offsets wanted of the positive ones, and which those are. At most half are positive."""
    device = anchors.boxes.device
    assignment = assign(anchors, targets.boxes)
    chosen = choose(samples // 2, len(assignment.anchors), device)
    positives = assignment.anchors[chosen]
    wanted = _CODER.encode_single(targets.boxes[assignment.objects[chosen]], anchors.boxes[positives])
    others = torch.randint(len(anchors.boxes), (2 * samples,), device=device)
    boxes = anchors.boxes[others]
    is_negative = assignment.is_background(boxes) & ~is_ignored(boxes, targets.ignore_regions)
    negatives = others[is_negative & ~torch.isin(others, assignment.anchors)][: samples - len(positives)]
    numbers = torch.cat([positives, negatives])
    return numbers, wanted, torch.arange(len(numbers), device=device) < len(positives)
