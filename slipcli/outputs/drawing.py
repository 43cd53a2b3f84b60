"""Labelled boxes on pictures."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

# Bright enough for black text, and apart from the greens and browns of the ground.
COLOURS = (
    *("#ffd60a", "#4cc9f0", "#ff6b9d", "#80ed99", "#ff9f45", "#c8a2ff", "#ff5d5d"),
    *("#2ee6c8", "#f4f1de", "#8fa8ff", "#ff4dff", "#b6ff2e", "#d9a066", "#ffc9de"),
)
IGNORED = "#b0b0b0"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu, since Pillow's own font has no accents."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def draw_boxes(
    image: Image.Image,
    boxes: NDArray[np.floating],
    labels: Sequence[str],
    colours: Sequence[str],
    corners: NDArray[np.floating] | None = None,
) -> Image.Image:
    """A copy with xyxy boxes. A label that is empty, or would hide an earlier label, is left out.

    An object with `corners` (N, 4, 2) that are not NaN is outlined by those.
    """
    picture = image.convert("RGB")
    pen = ImageDraw.Draw(picture)
    line = max(1, round(max(picture.size) / 600))
    for row, (box, ink) in enumerate(zip(boxes.tolist(), colours, strict=True)):
        if corners is not None and not np.isnan(corners[row]).any():
            pen.line(corners[row, [0, 1, 2, 3, 0]].ravel().tolist(), ink, max(line, 2))  # a slanted line looks thinner
        else:
            pen.rectangle(box, outline=ink, width=line)
    letters = font(max(10, max(picture.size) // 90))
    taken = np.zeros((picture.height, picture.width), np.bool_)
    anchors = boxes[:, :2]
    if corners is not None and len(boxes):
        highest = corners[np.arange(len(boxes)), np.nan_to_num(corners[..., 1]).argmin(axis=1)]
        anchors = np.where(np.isnan(highest), anchors, highest)
    for (x, y), label, ink in zip(anchors.tolist(), labels, colours, strict=True):
        if text := " ".join(label.split()):
            width, height = round(letters.getlength(text)) + 4, round(letters.size) + 3
            left, top = max(0, min(round(x), picture.width - width)), max(0, round(y) - height)
            if not (place := taken[top : top + height, left : left + width]).any():
                place[:] = True
                pen.rectangle((left, top, left + width - 1, top + height - 1), fill=ink)
                pen.text((left + 2, top), text, "black", letters)
    return picture


def with_legend(picture: Image.Image, entries: Sequence[tuple[str, str]]) -> Image.Image:
    """The picture above one line for each text and its colour."""
    letters = font(max(12, picture.width // 110))
    step = round(letters.size * 1.5)
    page = Image.new("RGB", (picture.width, picture.height + step * len(entries) + step // 2), "white")
    page.paste(picture)
    pen = ImageDraw.Draw(page)
    for row, (text, ink) in enumerate(entries):
        top = picture.height + step // 3 + row * step
        pen.rectangle((step // 3, top, step, top + 2 * step // 3), fill=ink, outline="black")
        pen.text((4 * step // 3, top), " ".join(text.split()), "black", letters)
    return page
