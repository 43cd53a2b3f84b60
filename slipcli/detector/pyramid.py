"""A batch's feature pyramid as one table with a row per cell, so that reading a few cells costs only those cells."""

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
        cells = [level.permute(0, 2, 3, 1).flatten(0, 2) for level in maps]
        self.table = torch.cat(cells).float()  # (cells, C)
        self.strides = upload(STRIDES, self.table.device)  # (levels,)
        self.extents = upload(self.shapes, self.table.device)  # (levels, 2) rows and columns
        self._starts = upload([0, *accumulate(map(len, cells))], self.table.device)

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
