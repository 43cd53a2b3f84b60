"""The anchors of one image, numbered by level, then row, then column, then shape."""

from functools import lru_cache
from itertools import accumulate

import torch
from torch import Tensor

from slipcli.modeling.devices import upload

STRIDES = (4, 8, 16, 32, 64)
ASPECTS = (0.5, 1.0, 2.0)  # height over width

Shapes = tuple[tuple[int, int], ...]  # each level's rows and columns


def anchor_boxes(numbers: Tensor, columns: int, stride: int, scale: float) -> Tensor:
    """(..., 4) for anchors that are numbered within one level."""
    cells, stretch = numbers // len(ASPECTS), upload(ASPECTS, numbers.device).sqrt()[numbers % len(ASPECTS)]
    rows = cells // columns
    centres = torch.stack([cells - rows * columns, rows], dim=-1) * stride
    sizes = scale * stride * torch.stack([1 / stretch, stretch], dim=-1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)


class Anchors:
    def __init__(self, shapes: Shapes, scale: float, device: torch.device) -> None:
        self.counts = [rows * columns * len(ASPECTS) for rows, columns in shapes]
        self.starts = upload([0, *accumulate(self.counts)][:-1], device)  # (levels,)
        self.strides = upload(STRIDES, device)  # (levels,)
        self.extents = upload(shapes, device).flip(1)  # (levels, 2) columns and rows
        levels = [
            anchor_boxes(torch.arange(count, device=device), columns, stride, scale)
            for count, (_, columns), stride in zip(self.counts, shapes, STRIDES, strict=True)
        ]
        self.boxes = torch.cat(levels)  # (anchors, 4)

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
