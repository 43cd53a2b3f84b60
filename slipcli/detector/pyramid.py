"""A batch's feature pyramid as one table with a row per cell, so that reading a few cells costs only those cells.

C channels, R regions, S = 7 bins a side
"""

from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from slipcli.detector.anchors import STRIDES, Shapes

BINS = 7
FINEST_SIDE = 56  # regions under twice this many pixels are pooled from the first level
POOLED_LEVELS = 4


class Pyramid:
    def __init__(self, maps: list[Tensor]) -> None:
        self.maps = maps  # each (images, C, rows, columns)
        self.shapes: Shapes = tuple((level.shape[2], level.shape[3]) for level in maps)
        cells = [level.permute(0, 2, 3, 1).flatten(0, 2) for level in maps]
        self._table = torch.cat(cells).float()
        self._starts = torch.tensor([0, *accumulate(map(len, cells))], device=self._table.device)
        self._extents = torch.tensor(self.shapes, device=self._table.device)

    def patches(self, images: Tensor, levels: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """(cells, 9 C): what a padded 3x3 convolution sees at each cell."""
        steps = torch.arange(-1, 2, device=rows.device)
        cells = torch.stack([rows, columns], dim=1)[:, None] + torch.cartesian_prod(steps, steps)
        extents = self._extents[levels][:, None]
        is_inside = ((cells >= 0) & (cells < extents)).all(dim=2)
        places = self._origins(images, levels)[:, None] + cells[..., 0] * extents[..., 1] + cells[..., 1]
        features = functional.embedding(places * is_inside, self._table)
        return (features * is_inside[..., None]).flatten(1)

    def pool(self, boxes: Tensor, images: Tensor) -> Tensor:
        """(R, S S C): aligned RoIAlign with adaptive sampling, as one weighted sum of table rows per bin."""
        if not len(boxes):
            return self._table[:0].repeat(1, BINS * BINS)
        sides = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1).sqrt()
        levels = torch.log2(sides / FINEST_SIDE + 1e-6).floor().clamp(0, POOLED_LEVELS - 1).long()
        cells = boxes / torch.tensor(STRIDES, device=boxes.device)[levels, None] - 0.5
        samples = ((cells[:, 2:] - cells[:, :2]) / BINS).ceil().clamp(min=1).long()
        extents, origins = self._extents[levels], self._origins(images, levels)
        columns, column_weights = _taps(cells[:, 0], cells[:, 2], samples[:, 0], extents[:, 1])
        rows, row_weights = _taps(cells[:, 1], cells[:, 3], samples[:, 1], extents[:, 0])
        rows = origins[:, None, None] + rows * extents[:, 1, None, None]

        # Regions with as many samples form a group, so that one long region does not widen the others' sums.
        kinds, order = (samples[:, 0] * 2**20 + samples[:, 1]).sort(stable=True)
        kinds, counts = kinds.unique_consecutive(return_counts=True)
        places, weights = [], []
        for kind, group in zip(kinds.tolist(), order.split(counts.tolist()), strict=True):
            across, down = (count + 1 for count in divmod(kind, 2**20))
            places.append((rows[group, :, None, :down, None] + columns[group, None, :, None, :across]).flatten())
            product = row_weights[group, :, None, :down, None] * column_weights[group, None, :, None, :across]
            weights.append(product.flatten())
        taps = (samples[order] + 1).prod(dim=1).repeat_interleave(BINS * BINS)
        pooled = functional.embedding_bag(
            torch.cat(places), self._table, taps.cumsum(0) - taps, mode="sum", per_sample_weights=torch.cat(weights)
        )
        return pooled.view(len(boxes), -1).index_select(0, order.argsort())

    def _origins(self, images: Tensor, levels: Tensor) -> Tensor:
        return self._starts[levels] + images * self._extents[levels].prod(dim=1)


def _taps(start: Tensor, end: Tensor, samples: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the (R, S, taps) cells that each bin's samples touch, and their mean bilinear weights."""
    steps = torch.arange(int(samples.max()) + 1, device=start.device)
    samples, last = samples[:, None, None], extent[:, None, None] - 1
    within = torch.arange(BINS, device=start.device)[:, None] + (steps[:-1] + 0.5) / samples
    points = start[:, None, None] + within * ((end - start) / BINS)[:, None, None]
    shares = ((steps[:-1] < samples) & (points >= -1) & (points <= last + 1)) / samples
    points = torch.minimum(points.clamp(min=0), last)
    first = points[..., :1].floor()
    below = (points - first).floor().clamp(max=len(steps) - 2)
    above_share = (points - first - below) * shares
    weights = points.new_zeros(len(start), BINS, len(steps))
    weights.scatter_add_(2, below.long(), shares - above_share).scatter_add_(2, below.long() + 1, above_share)
    return torch.minimum(first.long() + steps, last), weights
