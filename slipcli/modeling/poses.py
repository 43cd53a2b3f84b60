"""The eight flips and quarter turns of an image. Overhead imagery has no up, so a model may average over them."""

from typing import Annotated, NamedTuple

from pydantic import Field
from torch import Tensor

Size = tuple[int, int]  # height and width, before posing


class Pose(NamedTuple):
    mirrors: tuple[int, ...] = ()  # 0 swaps left and right; 1, top and bottom
    is_transposed: bool = False  # after the mirrors

    def of_pixels(self, pixels: Tensor) -> Tensor:
        """(..., H, W, 3)"""
        mirrored = pixels.flip([-2 - axis for axis in self.mirrors]) if self.mirrors else pixels
        return mirrored.transpose(-3, -2) if self.is_transposed else mirrored

    def of_boxes(self, boxes: Tensor, size: Size) -> Tensor:
        return self._transposed(self._mirrored(boxes, size))

    def undone(self, boxes: Tensor, size: Size) -> Tensor:
        return self._mirrored(self._transposed(boxes), size)

    def _mirrored(self, boxes: Tensor, size: Size) -> Tensor:
        mirrored = boxes.clone()
        for axis in self.mirrors:
            mirrored[:, [axis, axis + 2]] = size[1 - axis] - boxes[:, [axis + 2, axis]]
        return mirrored

    def _transposed(self, boxes: Tensor) -> Tensor:
        return boxes[:, [1, 0, 3, 2]] if self.is_transposed else boxes


# In this order, so that the first few differ the most from each other.
POSES = (
    *(Pose(), Pose((0, 1), True), Pose((1,)), Pose((1,), True)),
    *(Pose((0, 1)), Pose((), True), Pose((0,)), Pose((0,), True)),
)
PoseCount = Annotated[int, Field(ge=1, le=len(POSES))]
