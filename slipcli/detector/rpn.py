"""The region proposal network (RPN)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import nms

from slipcli.detector.anchors import ASPECTS, STRIDES, Anchors, anchor_boxes, anchors_for
from slipcli.detector.geometry import UPRIGHT, Geometry
from slipcli.detector.oriented import ORIENTED
from slipcli.detector.pyramid import Pyramid
from slipcli.modeling.devices import upload

BOXES_PER_GPU_NMS = 32_000  # its memory grows with their square


class Proposals(NamedTuple):
    boxes: Tensor  # (..., 4 or 5)
    objectness: Tensor  # (...,) falling
    anchors: Tensor  # (...,) the number of the anchor that each came from


class RegionProposalNetwork(nn.Module):
    def __init__(self, width: int, anchor_scale: float, *, oriented: bool = False) -> None:
        super().__init__()
        self.anchor_scale = anchor_scale
        self.geometry: Geometry = ORIENTED if oriented else UPRIGHT
        self.conv = nn.Conv2d(width, width, 3, padding=1)
        self.objectness = nn.Linear(width, len(ASPECTS))
        self.offsets = nn.Linear(width, 4 * len(ASPECTS))
        self.skew = nn.Linear(width, len(ASPECTS)) if oriented else None
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.01 if name.endswith("weight") else 0)

    def anchors(self, pyramid: Pyramid) -> Anchors:
        return anchors_for(pyramid.shapes, self.anchor_scale, pyramid.maps[0].device)

    def forward(self, pyramid: Pyramid) -> list[Tensor]:
        """For each level, (images, rows, columns, outputs): what each cell predicts for its anchors."""
        return [self._predict(self.conv(level).relu().permute(0, 2, 3, 1)) for level in pyramid.maps]

    @torch.no_grad()
    def propose(
        self, pyramid: Pyramid, sizes: list[tuple[int, int]], count: int, min_objectness: float = 0.0
    ) -> list[Proposals]:
        """At most `count` from each level and in all, for images of these heights and widths."""
        return self.select(self(pyramid), upload(sizes, pyramid.maps[0].device, torch.float32), count, min_objectness)

    @torch.no_grad()
    def select(
        self, predictions: list[Tensor], sizes: Tensor, count: int, min_objectness: float | Tensor
    ) -> list[Proposals]:
        """As `propose`, from what `forward` gave."""
        levels, first = [], 0
        for level, stride in zip(predictions, STRIDES, strict=True):
            levels.append(self._best_of_level(level, stride, first, count))
            first += level.shape[1] * level.shape[2] * len(ASPECTS)
        logits, predicted, upright, anchors = (torch.cat(parts, dim=1) for parts in zip(*levels, strict=True))
        boxes = self.geometry.decode_anchors(self._own_offsets(predicted, anchors % len(ASPECTS)), upright)
        boxes, objectness = self.geometry.clipped(boxes, sizes.flip(1)[:, None]), logits.sigmoid()

        envelopes = self.geometry.envelope(boxes)
        has_area = (envelopes[..., 2:] > envelopes[..., :2]).all(dim=2)
        is_plausible = (objectness >= min_objectness) & (logits > -math.inf) & has_area
        per_level = [level[0].shape[1] for level in levels]
        suppress = _nms_in_turn if boxes.is_cpu else _nms_at_once
        is_kept = suppress(envelopes, objectness, is_plausible, per_level, self.geometry.proposal_nms_iou)

        orders = objectness.masked_fill(~is_kept, -1).argsort(dim=1, descending=True, stable=True)
        totals = is_kept.sum(dim=1).clamp(max=count).tolist()
        for total in totals:  # which the exporter cannot work out
            torch._check(total >= 0)
            torch._check(total <= count)
        best = [order[:total] for order, total in zip(orders, totals, strict=True)]
        return [Proposals(boxes[n, rows], objectness[n, rows], anchors[n, rows]) for n, rows in enumerate(best)]

    def at_anchors(self, pyramid: Pyramid, images: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """The objectness logits and offsets of these anchors alone, which spares training a dense backward pass."""
        levels, rows, columns, shapes = self.anchors(pyramid).locate(numbers)
        kernel = self.conv.weight.permute(0, 2, 3, 1).flatten(1)
        hidden = functional.linear(pyramid.patches(images, levels, rows, columns), kernel, self.conv.bias).relu()
        predicted = self._predict(hidden)
        return predicted.gather(1, shapes[:, None])[:, 0], self._own_offsets(predicted, shapes)

    def _predict(self, hidden: Tensor) -> Tensor:
        """A logit for each anchor's shape, then four offsets for each, and then any skew for each."""
        layers = (layer for layer in (self.objectness, self.offsets, self.skew) if layer)
        return torch.cat([layer(hidden) for layer in layers], dim=-1).float()

    def _best_of_level(self, predicted: Tensor, stride: int, first: int, count: int) -> tuple[Tensor, ...]:
        """For (images, count) anchors: logits, their cells' predictions, boxes, and numbers from `first`."""
        cells = predicted.flatten(1, 2)
        logits = cells[..., : len(ASPECTS)].flatten(1)
        if torch.compiler.is_exporting():  # a count that varies with the image is far slower to trace
            logits, best = functional.pad(logits, (0, count), value=-math.inf).topk(count)
            best = best * (logits > -math.inf)
        else:
            logits, best = logits.topk(min(count, logits.shape[1]))
        own_cells = cells.gather(1, (best // len(ASPECTS))[..., None].expand(-1, -1, cells.shape[2]))
        return logits, own_cells, anchor_boxes(best, predicted.shape[2], stride, self.anchor_scale), first + best

    def _own_offsets(self, predicted: Tensor, shapes: Tensor) -> Tensor:
        """A cell predicts offsets for each of its anchors' shapes. These are those of one."""
        columns = len(ASPECTS) + 4 * shapes[..., None] + torch.arange(4, device=shapes.device)
        if self.skew:
            columns = torch.cat([columns, 5 * len(ASPECTS) + shapes[..., None]], dim=-1)
        return predicted.gather(-1, columns)


def _nms_in_turn(boxes: Tensor, scores: Tensor, is_plausible: Tensor, per_level: list[int], iou: float) -> Tensor:
    """(images, boxes): which are left by NMS within each level of each image."""
    is_kept = torch.zeros_like(is_plausible)
    for image in range(len(boxes)):
        for places in torch.arange(boxes.shape[1]).split(per_level):
            places = places[is_plausible[image, places]]
            is_kept[image, places[nms(boxes[image, places], scores[image, places], iou)]] = True
    return is_kept


def _nms_at_once(boxes: Tensor, scores: Tensor, is_plausible: Tensor, per_level: list[int], iou: float) -> Tensor:
    """The same for a GPU, where each call waits for the host. Levels and images are moved apart, on a grid."""
    levels = upload([level for level, count in enumerate(per_level) for _ in range(count)], boxes.device)
    images = torch.arange(len(boxes), device=boxes.device)
    cells = torch.stack(torch.meshgrid(images, levels, indexing="ij"), dim=2).repeat(1, 1, 2)
    apart = (boxes + cells * (boxes.max() - boxes.min() + 1)) * is_plausible[..., None]
    is_kept = torch.zeros_like(is_plausible)
    step = max(BOXES_PER_GPU_NMS // boxes.shape[1], 1)
    for own_boxes, own_scores, own_kept in zip(apart.split(step), scores.split(step), is_kept.split(step), strict=True):
        own_kept.view(-1).index_fill_(0, nms(own_boxes.flatten(0, 1), own_scores.flatten(), iou), True)
    return is_kept & is_plausible
