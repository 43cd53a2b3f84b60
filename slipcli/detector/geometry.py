"""The two kinds of box that one network can predict, as tensors.

An upright box is x1, y1, x2, y2. An oriented one is its centre's x and y, its length, its width, and the angle of its
length in radians, clockwise on the screen. Anchors are always upright.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torchvision.ops import box_iou

from slipcli.modeling.devices import upload
from slipcli.structures.poses import Pose

MAX_LOG_GROWTH = math.log(1000 / 16)
REGION_SHIFT, REGION_GROWTH, REGION_TURN = 10.0, 5.0, 10.0  # the region head's offsets are multiplied by these
MIN_SIDE = 1e-2


class Geometry(ABC):
    proposal_nms_iou: float  # between the upright boxes around proposals

    @abstractmethod
    def corners(self, boxes: Tensor) -> Tensor:
        """(..., 4, 2)"""

    @abstractmethod
    def from_corners(self, corners: Tensor) -> Tensor: ...

    @abstractmethod
    def envelope(self, boxes: Tensor) -> Tensor:
        """The upright boxes around these."""

    @abstractmethod
    def iou(self, boxes: Tensor, others: Tensor) -> Tensor:
        """(N, M)"""

    @abstractmethod
    def clipped(self, boxes: Tensor, limits: Tensor) -> Tensor:
        """To an image whose width and height are `limits`, which broadcast."""

    @abstractmethod
    def encode_anchors(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """The offsets that turn anchors into these boxes. The first two move the centre."""

    @abstractmethod
    def decode_anchors(self, offsets: Tensor, anchors: Tensor) -> Tensor: ...

    @abstractmethod
    def encode_regions(self, boxes: Tensor, regions: Tensor) -> Tensor:
        """The offsets that turn regions into these boxes. The first two move the centre."""

    @abstractmethod
    def decode_regions(self, offsets: Tensor, regions: Tensor) -> Tensor: ...

    @abstractmethod
    def mean(self, versions: Tensor) -> Tensor:
        """Over the first axis, which has several estimates of each box."""

    def posed(self, boxes: Tensor, pose: Pose, limits: Tensor) -> Tensor:
        """Where they lie once their image, whose width and height are `limits`, is flipped and turned."""
        if pose == Pose():
            return boxes
        corners = _mirrored(self.corners(boxes), pose, limits)
        return self.from_corners(corners.flip(-1) if pose.is_transposed else corners)

    def unposed(self, boxes: Tensor, pose: Pose, limits: Tensor) -> Tensor:
        """The way back. `limits` are still the image's before posing."""
        if pose == Pose():
            return boxes
        corners = self.corners(boxes)
        return self.from_corners(_mirrored(corners.flip(-1) if pose.is_transposed else corners, pose, limits))


def _mirrored(points: Tensor, pose: Pose, limits: Tensor) -> Tensor:
    is_mirrored = upload([axis in pose.mirrors for axis in (0, 1)], points.device)
    return torch.where(is_mirrored, limits - points, points)


class Upright(Geometry):
    proposal_nms_iou = 0.7

    def corners(self, boxes: Tensor) -> Tensor:
        left, top, right, bottom = boxes.unbind(-1)
        return torch.unflatten(torch.stack([left, top, right, top, right, bottom, left, bottom], dim=-1), -1, (4, 2))

    def from_corners(self, corners: Tensor) -> Tensor:
        return torch.cat([corners.amin(dim=-2), corners.amax(dim=-2)], dim=-1)

    def envelope(self, boxes: Tensor) -> Tensor:
        return boxes

    def iou(self, boxes: Tensor, others: Tensor) -> Tensor:
        overlaps: Tensor = box_iou(boxes, others)
        return overlaps

    def clipped(self, boxes: Tensor, limits: Tensor) -> Tensor:
        return torch.minimum(boxes.clamp(min=0), torch.cat([limits, limits], dim=-1))

    def encode_anchors(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        (centres, sizes), (anchor_centres, anchor_sizes) = centres_and_sizes(boxes), centres_and_sizes(anchors)
        return torch.cat([(centres - anchor_centres) / anchor_sizes, (sizes / anchor_sizes).log()], dim=-1)

    def decode_anchors(self, offsets: Tensor, anchors: Tensor) -> Tensor:
        anchor_centres, anchor_sizes = centres_and_sizes(anchors)
        centres = offsets[..., :2] * anchor_sizes + anchor_centres
        sizes = offsets[..., 2:].clamp(max=MAX_LOG_GROWTH).exp() * anchor_sizes
        return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)

    def encode_regions(self, boxes: Tensor, regions: Tensor) -> Tensor:
        shift, growth = self.encode_anchors(boxes, regions).split(2, dim=-1)
        return torch.cat([shift * REGION_SHIFT, growth * REGION_GROWTH], dim=-1)

    def decode_regions(self, offsets: Tensor, regions: Tensor) -> Tensor:
        shift, growth = offsets.split(2, dim=-1)
        return self.decode_anchors(torch.cat([shift / REGION_SHIFT, growth / REGION_GROWTH], dim=-1), regions)

    def mean(self, versions: Tensor) -> Tensor:
        return versions.mean(dim=0)


def centres_and_sizes(upright_boxes: Tensor) -> tuple[Tensor, Tensor]:
    sizes = upright_boxes[..., 2:] - upright_boxes[..., :2]
    return upright_boxes[..., :2] + sizes / 2, sizes


UPRIGHT = Upright()
