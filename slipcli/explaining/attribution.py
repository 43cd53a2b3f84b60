"""Integrated gradients (Sundararajan, Taly and Yan, 2017) on the pixels, so that any network can be explained.

The object appears out of bare ground, and each pixel is credited with what it adds. Patches appear in a random order:
were all to fade in together, a model that disregards contrast would decide at the first step, on next to nothing.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from slipcli.explaining.readers import Numbers, Reader, View
from slipcli.modeling.devices import rough_precision, upload
from slipcli.raster.base import Pixels

STEPS = 16  # a multiple of the usual numbers of poses, which take turns
PATCHES = 8  # along the object
STAGGER = 1  # the longest that a patch waits, as a share of the time that it takes to appear
SMOOTHING = 0.06  # of the object's length


def bare_ground(pixels: Pixels) -> Numbers:
    """The picture in its median colour. Black is where the image has no data, and stays."""
    ground, has_data = pixels.astype(np.float32), pixels.any(axis=2)
    if has_data.any():
        ground[has_data] = np.median(ground[has_data], axis=0)
    return ground


@torch.no_grad()
def embedding_of(reader: Reader, view: View) -> Numbers:
    """(D,), averaged over the model's poses."""
    pixels = upload(view.pixels.astype(np.float32), reader.model.device)
    return normalize(torch.stack([view.embed(pixels, pose) for pose in reader.poses]).mean(dim=0), dim=0).cpu().numpy()


@torch.enable_grad()
def heat_maps(reader: Reader, view: View, directions: Numbers) -> Numbers:
    """(M, H, W): how far each pixel moves the embedding along each of the (M, D) directions."""
    device, poses = reader.model.device, reader.poses
    ground = upload(bare_ground(view.pixels), device)
    contrast = upload(view.pixels.astype(np.float32), device) - ground
    credit = torch.zeros(len(directions), *view.pixels.shape[:2], device=device)
    for step, (before, after) in enumerate(_appearing(view, device)):
        partial = (ground + contrast * (before + after)[..., None] / 2).requires_grad_()
        with rough_precision(device):
            embedding = view.embed(partial, poses[step % len(poses)])
        leads = upload(directions, device) @ embedding
        for own, lead in enumerate(leads):
            (gradient,) = torch.autograd.grad(lead, partial, retain_graph=True)
            credit[own] += (after - before) * (gradient * contrast).sum(dim=2)
    return np.asarray(gaussian_filter(credit.cpu().numpy(), SMOOTHING * view.length, axes=(1, 2)))


def _appearing(view: View, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    """(H, W): how much of each pixel shows before and after each step. Each step has its own order of patches."""
    size, random = view.pixels.shape[:2], torch.Generator().manual_seed(0)
    patches = [min(side, round(PATCHES * side / view.length) + 1) for side in size]
    for step in range(STEPS):
        waits = STAGGER * interpolate(torch.rand(1, 1, *patches, generator=random), size, mode="bilinear")[0, 0]
        start, end = ((1 + STAGGER) * moment / STEPS - waits.to(device) for moment in (step, step + 1))
        yield start.clamp(0, 1), end.clamp(0, 1)
