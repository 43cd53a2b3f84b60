"""The outlines of run-length masks. They come from the runs themselves, since a mask can be as large as a scene."""

from collections.abc import Sequence

import numpy as np

from slipcli.data.formats.fields import Record
from slipcli.structures.boxes import Floats


def coco_mask_outline(mask: Record) -> Floats:
    """COCO's runs go down the columns, and may be compressed into text."""
    counts, (height, _) = mask["counts"], mask["size"]
    return run_outline(_decompressed(counts) if isinstance(counts, str) else counts, int(height))[:, ::-1]


def run_outline(counts: Sequence[int], width: int) -> Floats:
    """(P, 2) points with the mask's convex hull. The runs go along the rows, and the first is of background."""
    lengths = np.array(counts, np.int64)
    if width < 1 or lengths.ndim != 1 or (lengths < 0).any() or not lengths[1::2].any():
        raise ValueError("its mask is empty or has negative runs")
    is_filled = (np.arange(len(lengths)) % 2 == 1) & (lengths > 0)
    ends = lengths.cumsum()[is_filled]
    first_rows, first_columns = np.divmod(ends - lengths[is_filled], width)
    last_rows, last_columns = np.divmod(ends - 1, width)
    wraps = last_rows > first_rows  # such a run touches both sides
    left, right = np.zeros(wraps.sum()), np.full(wraps.sum(), width - 1)
    columns = np.concatenate([first_columns, last_columns, right, right, left, left])
    wrapped = [first_rows[wraps], last_rows[wraps] - 1, first_rows[wraps] + 1, last_rows[wraps]]
    pixels = np.column_stack([columns, np.concatenate([first_rows, last_rows, *wrapped])])
    return pixel_corners(pixels)


def pixel_corners(pixels: Floats) -> Floats:
    return np.asarray(pixels[:, None] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.float64).reshape(-1, 2)


def _decompressed(text: str) -> list[int]:
    """Five bits to a character, lowest first; from the fourth on, a count is given against the one two before."""
    counts: list[int] = []
    count = shift = 0
    for character in text:
        code = ord(character) - 48
        count, shift = count | (code & 31) << shift, shift + 5
        if shift > 60:
            raise ValueError("its mask has a run that is too long")
        if not code & 32:
            count -= (1 << shift) if code & 16 else 0
            counts.append(count + (counts[-2] if len(counts) > 2 else 0))
            count = shift = 0
    return counts
