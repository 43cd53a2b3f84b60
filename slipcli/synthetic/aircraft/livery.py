"""An aircraft's paint and markings."""

import colorsys
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from slipcli.synthetic.aircraft.designs import pick
from slipcli.synthetic.aircraft.solids import Solid
from slipcli.synthetic.aircraft.wings import Wing
from slipcli.synthetic.drawing import Colour, oval, shade, slab

DRAB = [(120, 124, 130), (112, 112, 120), (104, 120, 146), (118, 124, 120), (94, 108, 96), (132, 128, 112)]
PALE = [(240, 240, 240), (226, 234, 246), (240, 238, 228), (222, 230, 226)]


class Livery(NamedTuple):
    body: Colour
    wings: Colour
    engines: Colour
    trim: Colour


def choose_livery(random: Generator, finish: str) -> Livery:
    if finish == "drab":
        paint = shade(pick(random, DRAB), random.uniform(0.5, 1.35))
        return Livery(paint, shade(paint, random.uniform(0.9, 1.1)), shade(paint, random.uniform(0.8, 1.1)), paint)
    white = shade(pick(random, PALE), random.uniform(0.84, 1.08))
    wings = shade(white, random.uniform(0.72, 1) if random.random() < 0.5 else 1)
    if finish == "pale":
        return Livery(white, wings, shade(wings, random.uniform(0.7, 1.05)), shade(white, 0.85))
    hue = pick(random, [0, 0, 0.58, 0.62, 0.13, random.random()])
    trim = tuple(int(255 * level) for level in colorsys.hsv_to_rgb(hue, *random.uniform(0.4, 0.85, 2)))
    body, engines = (trim if random.random() < odds else white for odds in (0.2, 0.35))
    return Livery(body, trim if random.random() < 0.08 else wings, engines, trim)


def add_markings(random: Generator, solid: Solid, finish: str, wing: Wing, height: float) -> None:
    """Panels of another shade, lettering, and perhaps camouflage."""
    for _ in range(random.integers(7)):
        inner, front = random.uniform(0.15, 0.8), random.uniform(0.1, 0.7)
        panel = wing.patch(inner, inner + random.uniform(0.02, 0.2), front, front + random.uniform(0.05, 0.3))
        solid.add_pair(panel, height, (*pick(random, [(0, 0, 0), (255, 255, 255)]), int(random.integers(8, 45))))
    if random.random() < 0.35:
        for letter in range(4):
            solid.add(wing.at(0.6 * wing.span + 2 * letter, 0.45) + slab(-1, 1, 0.5), height, (20, 24, 40, 130))
        solid.add(oval(wing.at(-0.68 * wing.span, 0.45), 1.6, 2.2), height, (20, 24, 60, 130))
    if finish == "drab" and random.random() < 0.25:
        blotch = (*shade(pick(random, DRAB), random.uniform(0.4, 1.2)), 130)
        for x, y, turn in random.uniform(-45, 45, (16, 3)):
            solid.add(complex(x, y) + oval(0, *random.uniform(3, 13, 2)) * np.exp(1j * turn), height, blotch)
