"""Oriented boxes, and offsets to them that do not jump where the angle wraps around."""

import math

import torch
from torch import Tensor
from torchvision.ops import box_iou

from slipcli.detector.geometry import (
    MAX_LOG_GROWTH,
    MIN_SIDE,
    REGION_GROWTH,
    REGION_SHIFT,
    REGION_TURN,
    UPRIGHT,
    Geometry,
    centres_and_sizes,
)

QUARTER_TURN = math.pi / 2


class Oriented(Geometry):
    proposal_nms_iou = 0.8  # the upright boxes around two ships that lie side by side overlap a great deal

    def corners(self, boxes: Tensor) -> Tensor:
        centres, (along, across) = boxes[..., :2], axes(boxes)
        along, across = along * boxes[..., 2:3] / 2, across * boxes[..., 3:4] / 2
        return centres[..., None, :] + torch.stack(
            [-along - across, along - across, along + across, across - along], -2
        )

    def from_corners(self, corners: Tensor) -> Tensor:
        """Annotated corners are seldom an exact rectangle. This one has their area and their mean longer side."""
        a, b, c, d = corners.unbind(-2)
        first, second = (b - a + c - d) / 2, (d - a + c - b) / 2
        longer = torch.where(first.norm(dim=-1, keepdim=True) >= second.norm(dim=-1, keepdim=True), first, second)
        length = longer.norm(dim=-1).clamp(min=MIN_SIDE)
        width = (first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]).abs() / length
        angle = torch.atan2(longer[..., 1], longer[..., 0])
        return _canonical(corners.mean(dim=-2), length, width.clamp(min=MIN_SIDE), angle)

    def envelope(self, boxes: Tensor) -> Tensor:
        return UPRIGHT.from_corners(self.corners(boxes))

    def iou(self, boxes: Tensor, others: Tensor) -> Tensor:
        in_degrees = (torch.cat([own[:, :4], -own[:, 4:].rad2deg()], dim=1) for own in (boxes, others))
        overlaps: Tensor = box_iou(*in_degrees, fmt="cxcywhr")
        return overlaps.clamp(0, 1)

    def clipped(self, boxes: Tensor, limits: Tensor) -> Tensor:
        """A cut rectangle would be none, so only the centre is kept inside."""
        return torch.cat([torch.minimum(boxes[..., :2].clamp(min=0), limits), boxes[..., 2:]], dim=-1)

    def encode_anchors(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """A shape is the matrix logarithm of R diag(length, width) R'. That is the same half a turn later, and for a
        square at any angle. For an upright box its diagonal is the usual log sizes, and the fifth offset is zero."""
        anchor_centres, anchor_sizes = centres_and_sizes(anchors)
        log_length, log_width, angle = boxes[..., 2].log(), boxes[..., 3].log(), boxes[..., 4]
        size, elongation = (log_length + log_width) / 2, (log_length - log_width) / 2
        stretch, skew = elongation * (2 * angle).cos(), elongation * (2 * angle).sin()
        growth = torch.stack([size + stretch, size - stretch], dim=-1) - anchor_sizes.log()
        return torch.cat([(boxes[..., :2] - anchor_centres) / anchor_sizes, growth, skew[..., None]], dim=-1)

    def decode_anchors(self, offsets: Tensor, anchors: Tensor) -> Tensor:
        anchor_centres, anchor_sizes = centres_and_sizes(anchors)
        shape = offsets[..., 2:].clamp(-MAX_LOG_GROWTH, MAX_LOG_GROWTH)
        log_x, log_y = (shape[..., :2] + anchor_sizes.log()).unbind(-1)
        size, stretch, skew = (log_x + log_y) / 2, (log_x - log_y) / 2, shape[..., 2]
        elongation, angle = (stretch.square() + skew.square()).sqrt(), torch.atan2(skew, stretch) / 2
        centres = offsets[..., :2] * anchor_sizes + anchor_centres
        return _canonical(centres, (size + elongation).exp(), (size - elongation).exp(), angle)

    def encode_regions(self, boxes: Tensor, regions: Tensor) -> Tensor:
        """In the region's own frame, and with whichever side of the box is nearer to the region's length."""
        (along, across), sides = axes(regions), regions[..., 2:4]
        apart = boxes[..., :2] - regions[..., :2]
        shift = torch.stack([(apart * along).sum(dim=-1), (apart * across).sum(dim=-1)], dim=-1) / sides
        turn = boxes[..., 4:] - regions[..., 4:]
        quarters = (turn / QUARTER_TURN).round()
        growth = (torch.where(quarters % 2 == 0, boxes[..., 2:4], boxes[..., 2:4].flip(-1)) / sides).log()
        turn = turn - quarters * QUARTER_TURN
        return torch.cat([shift * REGION_SHIFT, growth * REGION_GROWTH, turn * REGION_TURN], dim=-1)

    def decode_regions(self, offsets: Tensor, regions: Tensor) -> Tensor:
        (along, across), sides = axes(regions), regions[..., 2:4]
        shift = offsets[..., :2] / REGION_SHIFT * sides
        centres = regions[..., :2] + shift[..., :1] * along + shift[..., 1:] * across
        first, second = ((offsets[..., 2:4] / REGION_GROWTH).clamp(max=MAX_LOG_GROWTH).exp() * sides).unbind(-1)
        return _canonical(centres, first, second, regions[..., 4] + offsets[..., 4] / REGION_TURN)

    def mean(self, versions: Tensor) -> Tensor:
        return self.decode_regions(self.encode_regions(versions, versions[0]).mean(dim=0), versions[0])


def axes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(..., 2) unit vectors along each box and across it."""
    cosine, sine = boxes[..., 4].cos(), boxes[..., 4].sin()
    return torch.stack([cosine, sine], dim=-1), torch.stack([-sine, cosine], dim=-1)


def _canonical(centres: Tensor, side: Tensor, other_side: Tensor, angle: Tensor) -> Tensor:
    """With the longer side first, and the angle within a quarter turn of zero. `angle` is that of `side`."""
    angle = torch.where(side >= other_side, angle, angle + QUARTER_TURN)
    angle = (angle + QUARTER_TURN) % math.pi - QUARTER_TURN
    shape = torch.stack([torch.maximum(side, other_side), torch.minimum(side, other_side), angle], dim=-1)
    return torch.cat([centres, shape], dim=-1)


ORIENTED = Oriented()
