"""Vehicles, one for each Usage."""

from collections.abc import Mapping

import numpy as np

from slipcli.synthetic.drawing import (
    BLACK,
    GLASS,
    WHITE,
    YELLOW,
    Colour,
    Sketch,
    box,
    pick_colour,
    shade,
    slab,
    symmetric,
)
from slipcli.synthetic.kinds import combine

RED, BLUE, GREEN = (216, 48, 44), (48, 122, 226), (40, 176, 120)

KINDS = combine(
    "Vehicle",
    {
        "Bus + Large Civilian Vehicle": 1,
        "Cargo Truck + Truck": 1,
        "Excavator + Engineering Vehicle": 1,
        "Small Passenger Car + Small Civilian Vehicle": 1,
    },
)


def sketch_vehicle(random: np.random.Generator, attributes: Mapping[str, str]) -> Sketch:
    add_body, paints, lengths = DESIGNS[attributes["Purpose"]]
    sketch = Sketch()
    add_body(sketch, pick_colour(random, paints))
    return sketch.placed(random.uniform(*lengths) / 100)


def _add_bus(sketch: Sketch, paint: Colour) -> None:
    sketch.add_raised(symmetric(50 + 11j, 46 + 16j, -47 + 16j, -50 + 13j), paint, rim=2)
    sketch.add(slab(39, 46, 12), GLASS)
    for x in -38, -12, 14:
        sketch.add(slab(x, x + 14, 6), WHITE)


def _add_truck(sketch: Sketch, paint: Colour) -> None:
    sketch.add(slab(10, 30, 9), BLACK)
    sketch.add_raised(symmetric(50 + 11j, 46 + 15j, 24 + 15j), paint, rim=2)
    sketch.add(slab(39, 44, 11), GLASS)
    sketch.add_raised(slab(-50, 18, 17), WHITE, rim=2)


def _add_excavator(sketch: Sketch, paint: Colour) -> None:
    for y in -22, 11:
        sketch.add(box(-50, 6, y, y + 11), BLACK)
    sketch.add_raised(slab(-46, -4, 16), paint, rim=2)
    sketch.add(box(-22, -8, -13, -3), GLASS)
    sketch.add(box(-14, 40, -2, 7), paint)
    sketch.add_raised(box(36, 50, -9, 14), (206, 208, 210), rim=2)


def _add_car(sketch: Sketch, paint: Colour) -> None:
    sketch.add_rounded(symmetric(50 + 12j, 42 + 22j, -43 + 23j, -50 + 14j), shade(paint, 1.1))
    sketch.add(symmetric(26 + 8j, 21 + 18j, -33 + 17j, -37 + 8j), GLASS)
    sketch.add(slab(-22, 7, 14), paint)


DESIGNS = {  # the body, its paints, and the range of lengths in pixels
    "Bus": (_add_bus, [GREEN, BLUE], (36, 42)),
    "Cargo Truck": (_add_truck, [RED, BLUE], (34, 42)),
    "Excavator": (_add_excavator, [YELLOW, (250, 160, 30)], (30, 35)),
    "Small Passenger Car": (_add_car, [RED, BLUE, WHITE], (22, 26)),
}
