"""An explanation as a sheet: each object, then each value's heat map above its score and its rivals'."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from slipcli.outputs.drawing import font
from slipcli.outputs.results import ScoredValue
from slipcli.raster.base import Pixels
from slipcli.structures.boxes import Floats

if TYPE_CHECKING:
    from slipcli.explaining.results import Evidence, ExplainedObject, Explanation

PANEL, GAP, LINE, HEADER = 256, 14, 22, 88  # pixels
RIVALS = 2
SHOWN = 1.3  # times the object's size
ROW = PANEL + (1 + RIVALS) * LINE + 2 * GAP
INK, FAINT, TRACK, OWN_BAR, RIVAL_BAR = "#1c1e24", "#6a707c", "#f1f2f5", "#ffc069", "#cdd2dc"
LEGEND = "Orange speaks for the value, and blue for its rivals."


def draw_explanation(explanation: "Explanation") -> Image.Image:
    dimensions = list(explanation.objects[0].evidence) if explanation else []
    width = GAP + max(1 + len(dimensions), 2) * (PANEL + GAP)
    sheet = Image.new("RGB", (width, HEADER + len(explanation) * ROW), "white")
    pen = ImageDraw.Draw(sheet)
    _write(pen, (GAP, 12), explanation.prompt, width - 2 * GAP, INK, 20)
    _write(pen, (GAP, 40), LEGEND if explanation else "No object was found.", width - 2 * GAP, FAINT)
    for column, title in enumerate(["Object", *dimensions] if explanation else []):
        _write(pen, (GAP + column * (PANEL + GAP), HEADER - LINE), title, PANEL, INK, 15)
    for row, own in enumerate(explanation):
        _draw_row(sheet, HEADER + row * ROW, row + 1, own)
    return sheet


def _draw_row(sheet: Image.Image, top: int, number: int, own: "ExplainedObject") -> None:
    pen, below = ImageDraw.Draw(sheet), top + PANEL + 4
    sheet.paste(_panel(own.pixels, own.outline, is_outlined=True), (GAP, top))
    found = "" if own.score is None else f", found with {own.score:.2f}"
    _write(pen, (GAP, below + 2), f"Object {number}{found}", PANEL, INK)
    _write(pen, (GAP, below + 2 + LINE), "box " + ", ".join(f"{edge:.0f}" for edge in own.box), PANEL, FAINT)
    for column, evidence in enumerate(own.evidence.values(), 1):
        left = GAP + column * (PANEL + GAP)
        sheet.paste(_panel(_glowing(own.pixels, evidence), own.outline), (left, top))
        for line, scored in enumerate([ScoredValue(evidence.value, evidence.score), *evidence.rivals[:RIVALS]]):
            _draw_bar(pen, left, below + line * LINE, scored, RIVAL_BAR if line else OWN_BAR)


def _glowing(pixels: Pixels, evidence: "Evidence") -> Pixels:
    """The heat map over the picture in grey, scaled to its own strongest point."""
    heat = evidence.heat / (np.abs(evidence.heat).max() or 1)
    warm, cool = colormaps["inferno"](0.3 + 0.65 * heat), colormaps["winter"](-0.5 * heat)
    glow = 255 * np.where(heat[..., None] > 0, warm, cool)[..., :3]
    opacity = np.maximum(1.3 * heat - 0.1, -0.8 * heat - 0.15).clip(0, 0.75)[..., None]
    return np.asarray((1 - opacity) * 0.75 * pixels.mean(axis=2, keepdims=True) + opacity * glow, np.uint8)


def _panel(pixels: Pixels, outline: Floats, *, is_outlined: bool = False) -> Image.Image:
    """The square around the object."""
    low, high = outline.min(axis=0), outline.max(axis=0)
    side = min(SHOWN * (high - low).max(), max(pixels.shape[:2]))
    corner = (low + high - side) / 2
    extent, smoothly = (*corner, *corner + side), Image.Resampling.BICUBIC
    panel = Image.fromarray(pixels).transform((PANEL, PANEL), Image.Transform.EXTENT, extent, smoothly, fillcolor=TRACK)
    if is_outlined:
        ImageDraw.Draw(panel).polygon(((outline - corner) * PANEL / side).ravel().tolist(), outline=OWN_BAR)
    return panel


def _draw_bar(pen: ImageDraw.ImageDraw, left: int, top: int, scored: ScoredValue, colour: str) -> None:
    pen.rectangle((left, top, left + PANEL - 1, top + LINE - 3), TRACK)
    pen.rectangle((left, top, left + max(scored.score * (PANEL - 1), 2), top + LINE - 3), colour)
    _write(pen, (left + 6, top + 2), scored.value, PANEL - 48, INK)
    _write(pen, (left + PANEL - 35, top + 2), f"{scored.score:.2f}", 35, INK)


def _write(pen: ImageDraw.ImageDraw, at: tuple[int, int], text: str, room: int, colour: str, size: int = 13) -> None:
    """On one line, cut short if there is no room."""
    text = " ".join(text.split())[:room]
    while font(size).getlength(text) > room:
        text = text[:-2] + "…"
    pen.text(at, text, colour, font(size))
