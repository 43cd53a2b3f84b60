"""Choosing the windows that cover an image, apart from reading them."""

import math
from typing import NamedTuple

from slipcli.errors import SlipError, option

MAX_WINDOWS = 1_000_000
MAX_REPEATS, FEW_WINDOWS = 100, 10_000  # more windows than a few may not read each pixel more often than this


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int


def tile_windows(width: int, height: int, tile: int, overlap: int) -> list[Window]:
    """In row order, which is the fast order to read. The last window of a row or column moves back to the edge."""
    check_tiling(tile, overlap)
    _check_count(width, height, tile, overlap)

    def starts(length: int) -> list[int]:
        last = max(length - tile, 0)
        return [*range(0, last, tile - overlap), last]

    return [Window(x, y, min(tile, width), min(tile, height)) for y in starts(height) for x in starts(width)]


def check_tiling(tile: int, overlap: int) -> None:
    if not 0 <= overlap < tile:
        mend = f"Give {option('overlap')} below {option('tile')}."
        raise SlipError(f"An overlap of {overlap} does not fit tiles of {tile} pixels. {mend}")


def _check_count(width: int, height: int, tile: int, overlap: int) -> None:
    count = math.prod(math.ceil(max(length - tile, 0) / (tile - overlap)) + 1 for length in (width, height))
    repeats = count * min(tile, width) * min(tile, height) / (width * height)
    if count > MAX_WINDOWS or (count > FEW_WINDOWS and repeats > MAX_REPEATS):
        cause = f"Tiles of {tile} pixels that overlap by {overlap} cut {width:,} x {height:,} pixels into {count:,}"
        limit = f"{MAX_WINDOWS:,} tiles" if count > MAX_WINDOWS else f"{MAX_REPEATS} tiles over each pixel"
        mend = f"Give a smaller {option('overlap')} or a larger {option('tile')}."
        raise SlipError(f"{cause}, and the limit is {limit}. {mend}")
