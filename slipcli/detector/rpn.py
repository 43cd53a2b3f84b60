"""The region proposal network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import clip_boxes_to_image, nms

from slipcli.detector.anchors import ASPECTS, Anchors, anchors_for
from slipcli.detector.pyramid import Pyramid

NMS_IOU = 0.7
ANCHOR_CODER = BoxCoder((1.0, 1.0, 1.0, 1.0))


class Proposals(NamedTuple):
    boxes: Tensor
    objectness: Tensor  # falling
    anchors: Tensor  # the number of the anchor that each came from


class SampledAnchors(NamedTuple):
    numbers: Tensor
    offsets: Tensor  # wanted of the positive ones
    is_object: Tensor


class RegionProposalNetwork(nn.Module):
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
        anchors = self.anchors(pyramid)
        found: list[list[Proposals]] = [[] for _ in sizes]
        for level, start, level_count in zip(pyramid.maps, anchors.starts, anchors.counts, strict=True):
            hidden = self.conv(level).relu_().permute(0, 2, 3, 1).flatten(1, 2)
            logits, best = self.objectness(hidden).flatten(1).float().topk(min(count, level_count))
            for image, size in enumerate(sizes):
                scores = logits[image].sigmoid()
                numbers = best[image][scores >= min_objectness]
                offsets = self._own_offsets(hidden[image, numbers // len(ASPECTS)], numbers % len(ASPECTS))
                boxes = clip_boxes_to_image(ANCHOR_CODER.decode_single(offsets, anchors.boxes[start + numbers]), size)
                (with_area,) = torch.where((boxes[:, 2:] > boxes[:, :2]).all(dim=1))
                kept = with_area[nms(boxes[with_area], scores[with_area], NMS_IOU)]
                found[image].append(Proposals(boxes[kept], scores[kept], start + numbers[kept]))
        return [_best_of(levels, count) for levels in found]

    def losses(self, pyramid: Pyramid, drawn: list[SampledAnchors]) -> dict[str, Tensor]:
        """The head runs again on the sampled anchors alone, which spares a dense backward pass."""
        anchors = self.anchors(pyramid)
        numbers, wanted, is_object = (torch.cat(parts) for parts in zip(*drawn, strict=True))
        images = torch.cat([torch.full_like(own.numbers, image) for image, own in enumerate(drawn)])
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

    def anchors(self, pyramid: Pyramid) -> Anchors:
        return anchors_for(pyramid.shapes, self.anchor_scale, pyramid.maps[0].device)


def _best_of(levels: list[Proposals], count: int) -> Proposals:
    joined = Proposals(*(torch.cat(parts) for parts in zip(*levels, strict=True)))
    best = joined.objectness.argsort(descending=True, stable=True)[:count]
    return Proposals(*(field[best] for field in joined))
