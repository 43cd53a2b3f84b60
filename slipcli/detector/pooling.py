"""RoIAlign. As a weighted sum of the pyramid's rows it needs no compiled code, and on a CPU it is the faster way.

C channels, R regions, S = 7 bins a side
"""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import roi_align

from slipcli.detector.anchors import STRIDES
from slipcli.detector.oriented import axes
from slipcli.detector.pyramid import BINS, Pyramid

FINEST_SIDE = 56  # regions under twice this many pixels are pooled from the first level
POOLED_LEVELS = 4
ROTATED_SAMPLES = 2  # along each side of a bin


def pool(pyramid: Pyramid, boxes: Tensor, images: Tensor) -> Tensor:
    """(R, S S C) for (R, 4) upright or (R, 5) oriented boxes, each in one of the batch's `images`."""
    is_oriented = boxes.shape[1] == 5
    sides = boxes[:, 2:4] if is_oriented else boxes[:, 2:] - boxes[:, :2]
    size = (sides[:, 0] * sides[:, 1]).sqrt()
    levels = torch.log2(size / FINEST_SIDE + 1e-6).floor().clamp(0, POOLED_LEVELS - 1).long()
    if torch.compiler.is_exporting():
        return _pool_with_standard_operators(pyramid, boxes, levels)
    if not len(boxes):
        return pyramid.table[:0].repeat(1, BINS * BINS)
    way = _pool_rotated if is_oriented else _pool_from_table if boxes.is_cpu else _pool_with_torchvision
    return way(pyramid, boxes, images, levels)


def _pool_with_torchvision(pyramid: Pyramid, boxes: Tensor, images: Tensor, levels: Tensor) -> Tensor:
    order = levels.argsort(stable=True)
    counts = (levels[:, None] == torch.arange(POOLED_LEVELS, device=levels.device)).sum(dim=0)
    regions = torch.cat([images[:, None], boxes], dim=1)[order].split(counts.tolist())
    pooled = [
        roi_align(level.float(), own, BINS, 1 / stride, aligned=True)
        for level, own, stride in zip(pyramid.maps, regions, STRIDES, strict=False)
    ]
    return torch.cat(pooled).permute(0, 2, 3, 1).flatten(1).index_select(0, order.argsort())


def _pool_with_standard_operators(pyramid: Pyramid, boxes: Tensor, levels: Tensor) -> Tensor:
    """For the graph of one image. ONNX has RoiAlign and GridSample, and no weighted sum of rows."""
    members, pooled = [(levels == level).nonzero()[:, 0] for level in range(POOLED_LEVELS)], []
    for level, rows, stride in zip(pyramid.maps, members, STRIDES, strict=False):
        if boxes.shape[1] == 4:
            pooled.append(roi_align(level, functional.pad(boxes[rows], (1, 0)), BINS, 1 / stride, aligned=True))
            continue
        extent = torch.stack([torch.full((), length * stride, dtype=boxes.dtype) for length in level.shape[:1:-1]])
        grid = _rotated_samples(boxes[rows]).transpose(1, 2) / extent * 2 - 1
        samples = functional.grid_sample(level, grid[None], align_corners=False)[0]
        pooled.append(samples.unflatten(2, (BINS, BINS, ROTATED_SAMPLES**2)).mean(dim=4).transpose(0, 1))
    return torch.cat(pooled).permute(0, 2, 3, 1).flatten(1)[torch.cat(members).argsort()]


def _rotated_samples(boxes: Tensor) -> Tensor:
    """(R, 2, samples) x and y, bin by bin. The bins' columns run along the box."""
    steps = (torch.arange(BINS * ROTATED_SAMPLES, device=boxes.device) + 0.5) / (BINS * ROTATED_SAMPLES) - 0.5
    steps = steps.view(BINS, ROTATED_SAMPLES)
    shape = (BINS, BINS, ROTATED_SAMPLES, ROTATED_SAMPLES)
    lengthwise, crosswise = steps[None, :, None, :].expand(shape), steps[:, None, :, None].expand(shape)
    along, across = axes(boxes)
    points = boxes[:, :2, None] + (along * boxes[:, 2:3])[..., None] * lengthwise.flatten()
    return points + (across * boxes[:, 3:4])[..., None] * crosswise.flatten()


def _pool_rotated(pyramid: Pyramid, boxes: Tensor, images: Tensor, levels: Tensor) -> Tensor:
    """Outside the map, features are zero."""
    points = _rotated_samples(boxes) / pyramid.strides[levels, None, None] - 0.5
    extents = pyramid.extents[levels]
    columns, column_weights = _neighbours(points[:, 0], extents[:, 1])
    rows, row_weights = _neighbours(points[:, 1], extents[:, 0])
    rows = pyramid.origins(images, levels)[:, None, None] + rows * extents[:, 1, None, None]
    places = (rows[..., None] + columns[..., None, :]).view(len(boxes) * BINS * BINS, -1)
    weights = (row_weights[..., None] * column_weights[..., None, :]).view_as(places) / ROTATED_SAMPLES**2
    return functional.embedding_bag(places, pyramid.table, mode="sum", per_sample_weights=weights).view(len(boxes), -1)


def _neighbours(points: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the (R, samples, 2) cells on either side of each point, and their bilinear weights."""
    below, last = points.floor(), extent[:, None, None] - 1
    cells = torch.stack([below, below + 1], dim=2).long()
    weights = torch.stack([below + 1 - points, points - below], dim=2)
    return torch.minimum(cells.clamp(min=0), last), weights * ((cells >= 0) & (cells <= last))


def _pool_from_table(pyramid: Pyramid, boxes: Tensor, images: Tensor, levels: Tensor) -> Tensor:
    """Aligned and with adaptive sampling, as torchvision's."""
    cells = boxes / pyramid.strides[levels, None] - 0.5
    samples = ((cells[:, 2:] - cells[:, :2]) / BINS).ceil().clamp(min=1).long()
    extents = pyramid.extents[levels]
    columns, column_weights = _taps(cells[:, 0], cells[:, 2], samples[:, 0], extents[:, 1])
    rows, row_weights = _taps(cells[:, 1], cells[:, 3], samples[:, 1], extents[:, 0])
    rows = pyramid.origins(images, levels)[:, None, None] + rows * extents[:, 1, None, None]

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
        torch.cat(places), pyramid.table, taps.cumsum(0) - taps, mode="sum", per_sample_weights=torch.cat(weights)
    )
    return pooled.view(len(boxes), -1).index_select(0, order.argsort())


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
