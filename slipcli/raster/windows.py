"""Choosing the windows that cover an image, apart from reading them."""

from typing import NamedTuple

from slipcli.errors import SlipError


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int


def tile_windows(width: int, height: int, tile: int, overlap: int) -> list[Window]:
    """In row order, which is the fast order to read. The last window of a row or column moves back to the edge."""
    check_tiling(tile, overlap)

    def starts(length: int) -> list[int]:
        last = max(length - tile, 0)
        return [*range(0, last, tile - overlap), last]

    return [Window(x, y, min(tile, width), min(tile, height)) for y in starts(height) for x in starts(width)]


def check_tiling(tile: int, overlap: int) -> None:
    if not 0 <= overlap < tile:
        raise SlipError(f"An overlap of {overlap} does not fit tiles of {tile} pixels. Give --overlap below --tile.")
