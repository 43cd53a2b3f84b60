"""The eight flips and quarter turns of an image. Overhead imagery has no up, so a model may average over them."""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.boxes import Floats

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", "Tensor", NDArray[Any])


class Pose(NamedTuple):
    mirrors: tuple[int, ...] = ()  # 0 swaps left and right; 1, top and bottom
    is_transposed: bool = False  # after the mirrors

    def affine(self, width: float, height: float) -> Floats:
        """The (2, 3) matrix that moves the points of an image of this size, for `Instances.transformed`."""
        matrix = np.eye(2, 3)
        for axis in self.mirrors:
            matrix[axis, axis], matrix[axis, 2] = -1, (width, height)[axis]
        return matrix[::-1].copy() if self.is_transposed else matrix

    def inverse_affine(self, width: float, height: float) -> Floats:
        """The way back. The size is still the image's before posing."""
        return np.asarray(np.linalg.inv(np.vstack([self.affine(width, height), [0, 0, 1]]))[:2])

    def of_pixels(self, pixels: Array) -> Array:
        """(..., H, W, 3)"""
        axes = tuple(-2 - axis for axis in self.mirrors)
        mirrored: Any = pixels
        if axes:
            mirrored = np.flip(pixels, axes) if isinstance(pixels, np.ndarray) else pixels.flip(axes)
        posed: Array = mirrored.swapaxes(-3, -2) if self.is_transposed else mirrored
        return posed


# In this order, so that the first few differ the most from each other.
POSES = (
    *(Pose(), Pose((0, 1), True), Pose((1,)), Pose((1,), True)),
    *(Pose((0, 1)), Pose((), True), Pose((0,)), Pose((0,), True)),
)
