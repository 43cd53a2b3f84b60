"""A page of samples with their boxes, to see that the boxes lie on their objects."""

import math
from collections import Counter
from collections.abc import Sequence

from PIL import Image, ImageDraw

from slipcli.data.sample import Sample
from slipcli.outputs.drawing import COLOURS, IGNORED, colour, draw_boxes, font, with_legend

PAGE_WIDTH = 1600
MIN_CELL = 320
MAX_LEGEND = 80
_CAPTION = 22
_GAP = 4
_CROWDED = 25  # objects, beyond which labels would hide them, so a number or the colour has to do


def contact_sheet(samples: Sequence[Sample]) -> Image.Image:
    """Each box has the colour and number of its line in the legend, which spells out its attributes."""
    counts = Counter(str(known) for sample in samples for known in sample.scene.objects.descriptions())
    numbers = {text: number for number, (text, _) in enumerate(counts.most_common())}
    columns = math.ceil(math.sqrt(len(samples)))
    side = max(MIN_CELL, PAGE_WIDTH // columns)
    cells = [_cell(sample, side - _GAP, numbers) for sample in samples]
    row_height = max(cell.height for cell in cells) + _CAPTION
    page = Image.new("RGB", (columns * side, math.ceil(len(cells) / columns) * row_height), "white")
    for place, (sample, cell) in enumerate(zip(samples, cells, strict=True)):
        left, top = place % columns * side, place // columns * row_height
        page.paste(cell, (left, top))
        ImageDraw.Draw(page).text((left + 2, top + cell.height + 2), _caption(sample, side // 8), "black", font(12))
    legend = [(f"{n + 1}. {text} ({counts[text]:,})", colour(n)) for text, n in numbers.items() if n < MAX_LEGEND]
    if any(sample.scene.objects.ignore.any() for sample in samples):
        legend.append(("ignore region: difficult, a crowd, cut by its tile, or uncertain", IGNORED))
    return with_legend(page, legend)


def _cell(sample: Sample, side: int, numbers: dict[str, int]) -> Image.Image:
    image = sample.image()
    scale = side / max(image.size)
    objects = sample.scene.objects.scaled(scale, scale)
    labels, colours = [], []
    for known, is_ignored in zip(objects.descriptions(), objects.ignore, strict=True):
        number = numbers[str(known)]
        name = known.attributes[0][1] if known.attributes else known.category
        short = str(number + 1) if len(numbers) > len(COLOURS) else ""
        labels.append(short if len(objects) > _CROWDED else f"{number + 1} {name}")
        colours.append(IGNORED if is_ignored else colour(number))
    resized = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    return draw_boxes(resized, objects.boxes, labels, colours, objects.corners)


def _caption(sample: Sample, length: int) -> str:
    scene = sample.scene
    text = " ".join(scene.name.split()) + (f" at {scene.offset[0]}, {scene.offset[1]}" if scene.offset else "")
    return text if len(text) <= length else f"...{text[3 - length :]}"
