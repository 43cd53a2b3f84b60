"""Reading a raster on another's grid of pixels."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.footprints import carry
from slipcli.raster.georeference import Georeference
from slipcli.raster.windows import Window

EDGE_TOLERANCE = 0.01  # pixels, for the rounding of map coordinates
MESH_SIDE = 256  # pixels between the points that are placed exactly


def bounding_window(points: NDArray[np.float64]) -> Window:
    """The whole pixels around (..., 2)."""
    left, top = np.floor(points.reshape(-1, 2).min(axis=0) + EDGE_TOLERANCE).astype(int).tolist()
    right, bottom = np.ceil(points.reshape(-1, 2).max(axis=0) - EDGE_TOLERANCE).astype(int).tolist()
    return Window(left, top, right - left, bottom - top)


def warp(raster: Raster, place: Georeference, grid: Georeference, width: int, height: int) -> tuple[Pixels, Mask]:
    """What `raster`, which lies at `place`, shows in the first pixels of `grid`. An aligned grid alters none."""
    columns, rows = [*range(0, width, MESH_SIDE), width], [*range(0, height, MESH_SIDE), height]
    mesh = np.stack(np.meshgrid(columns, rows), axis=-1).astype(np.float64)
    sources = carry(mesh, grid, place)
    shift, size = sources[0, 0].round(), (raster.width, raster.height)
    is_aligned = np.abs(sources - mesh - shift).max() <= EDGE_TOLERANCE
    if is_aligned and (shift >= 0).all() and (shift + mesh[-1, -1] <= size).all():
        return raster.read(Window(int(shift[0]), int(shift[1]), width, height))

    # Interpolation needs one more pixel on each side.
    needed = bounding_window(np.clip([sources - 1, sources + 1], 0, size))
    if min(needed.width, needed.height, width, height) <= 0:
        return np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.bool_)
    pixels, valid = raster.read(needed)
    sources = sources - [needed.x, needed.y]
    cells = [
        ((left, top, right, bottom), sources[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]].ravel().tolist())
        for i, (top, bottom) in enumerate(pairwise(rows))
        for j, (left, right) in enumerate(pairwise(columns))
    ]
    # Pillow weighs colours by alpha, so nodata does not darken the pixels beside it.
    image = Image.fromarray(np.dstack([pixels, valid * np.uint8(255)]))
    warped = np.asarray(image.transform((width, height), Image.Transform.MESH, cells, Image.Resampling.BILINEAR))
    has_data = warped[..., 3] >= 128
    return warped[..., :3] * has_data[..., None], has_data
