"""What the page shows of an object."""

import io
import math
from typing import NamedTuple

from PIL import Image, ImageDraw

from slipcli.structures.boxes import Floats

THUMBNAIL_SIZE = 160
SURROUNDINGS_SIZE = 768


class Picture(NamedTuple):
    jpeg: bytes
    outline: Floats  # (4, 2) the object's corners, as shares of the picture's side


def thumbnail(image: Image.Image, outline: Floats) -> Picture:
    crop, shares = _square(image, outline, 1.2 * _extent(outline) + 12, THUMBNAIL_SIZE)
    return Picture(_jpeg(crop), shares)


def surroundings(image: Image.Image, outline: Floats) -> bytes:
    """A JPEG with the object outlined."""
    crop, shares = _square(image, outline, max(2.5 * _extent(outline), 224), SURROUNDINGS_SIZE)
    ImageDraw.Draw(crop).polygon((shares * SURROUNDINGS_SIZE).ravel().tolist(), outline="#ffd84a", width=2)
    return _jpeg(crop)


def _extent(outline: Floats) -> float:
    return float((outline.max(axis=0) - outline.min(axis=0)).max())


def _square(image: Image.Image, outline: Floats, side: float, size: int) -> tuple[Image.Image, Floats]:
    side, centre = math.ceil(side), (outline.min(axis=0) + outline.max(axis=0)) / 2
    left, top = (round(position - side / 2) for position in centre.tolist())
    crop = image.crop((left, top, left + side, top + side))
    return crop.resize((size, size), Image.Resampling.BICUBIC), (outline - (left, top)) / side


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return file.getvalue()
