"""A batch's feature pyramid as one table with a row per cell, so that reading a few cells costs only those cells."""

from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from slipcli.detector.anchors import STRIDES, Shapes
from slipcli.modeling.devices import upload

BINS = 7  # along each side of a pooled region


class Pyramid:
    def __init__(self, maps: list[Tensor]) -> None:
        self.maps = maps  # each (images, C, rows, columns)
        self.shapes: Shapes = tuple((level.shape[2], level.shape[3]) for level in maps)
        self._device = maps[0].device

    @cached_property
    def table(self) -> Tensor:
        """(cells, C)"""
        return torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in self.maps]).float()

    @cached_property
    def strides(self) -> Tensor:
        """(levels,)"""
        return upload(STRIDES, self._device)

    @cached_property
    def extents(self) -> Tensor:
        """(levels, 2) rows and columns."""
        return upload(self.shapes, self._device)

    @cached_property
    def _starts(self) -> Tensor:
        cells = [len(self.maps[0]) * rows * columns for rows, columns in self.shapes]
        return upload([0, *accumulate(cells)], self._device)

    def origins(self, images: Tensor, levels: Tensor) -> Tensor:
        """The table's row for the first cell of each of these maps."""
        return self._starts[levels] + images * self.extents[levels].prod(dim=1)

    def patches(self, images: Tensor, levels: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """(cells, 9 C): what a padded 3x3 convolution sees at each cell."""
        steps = torch.arange(-1, 2, device=rows.device)
        cells = torch.stack([rows, columns], dim=1)[:, None] + torch.cartesian_prod(steps, steps)
        extents = self.extents[levels][:, None]
        is_inside = ((cells >= 0) & (cells < extents)).all(dim=2)
        places = self.origins(images, levels)[:, None] + cells[..., 0] * extents[..., 1] + cells[..., 1]
        features = functional.embedding(places * is_inside, self.table)
        return (features * is_inside[..., None]).flatten(1)
