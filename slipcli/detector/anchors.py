"""The anchors of one image, numbered by level, then row, then column, then shape."""

from functools import lru_cache
from itertools import accumulate

import torch
from torch import Tensor

from slipcli.modeling.devices import upload

STRIDES = (4, 8, 16, 32, 64)
ASPECTS = (0.5, 1.0, 2.0)  # height over width

Shapes = tuple[tuple[int, int], ...]  # each level's rows and columns


class Anchors:
    def __init__(self, shapes: Shapes, scale: float, device: torch.device) -> None:
        self.counts = [rows * columns * len(ASPECTS) for rows, columns in shapes]
        self.starts = upload([0, *accumulate(self.counts)][:-1], device)  # (levels,)
        self.strides = upload(STRIDES, device)  # (levels,)
        self.extents = upload(shapes, device).flip(1)  # (levels, 2) columns and rows
        stretch = upload(ASPECTS, device).sqrt()
        sizes = scale * self.strides[:, None, None] * torch.stack([1 / stretch, stretch], dim=1)
        boxes = []
        for (rows, columns), stride, own_sizes in zip(shapes, STRIDES, sizes, strict=True):
            centres = upload(torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1), device) * stride
            boxes.append(torch.cat([centres[:, None] - own_sizes / 2, centres[:, None] + own_sizes / 2], dim=2))
        self.boxes = torch.cat(boxes).flatten(0, 1)  # (anchors, 4)

    def around(self, points: Tensor, reach: int) -> Tensor:
        """(points, candidates) in rising order: the anchors within `reach` cells of each point, or -1 for none."""
        side = 2 * reach + 1
        nearest = (points[:, None] / self.strides[:, None]).round().long()
        corner = torch.minimum(nearest - reach, self.extents - side).clamp(min=0)  # the window stays on the grid
        steps = torch.arange(side, device=points.device)
        cells = corner[:, :, None] + torch.cartesian_prod(steps, steps).flip(1)
        first = self.starts[:, None] + (cells[..., 1] * self.extents[:, :1] + cells[..., 0]) * len(ASPECTS)
        numbers = first[..., None] + torch.arange(len(ASPECTS), device=points.device)
        return numbers.masked_fill((cells >= self.extents[:, None]).any(dim=3, keepdim=True), -1).flatten(1)

    def locate(self, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each anchor's level, row, column and shape."""
        levels = torch.bucketize(numbers, self.starts, right=True) - 1
        cells, columns = (numbers - self.starts[levels]) // len(ASPECTS), self.extents[levels, 0]
        return levels, cells // columns, cells % columns, numbers % len(ASPECTS)


anchors_for = lru_cache(maxsize=8)(Anchors)
