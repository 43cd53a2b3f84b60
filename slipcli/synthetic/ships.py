"""Ships. Usage shows in the colour of the hull, Purpose and Subcat in what is on deck."""

from collections.abc import Mapping

import numpy as np

from slipcli.synthetic.drawing import (
    BLACK,
    GLASS,
    WHITE,
    YELLOW,
    Colour,
    Points,
    Sketch,
    box,
    oval,
    pick_colour,
    shade,
    slab,
    symmetric,
)
from slipcli.synthetic.kinds import combine

HULLS: dict[str, list[Colour]] = {
    "Civilian Ship": [WHITE],
    "Commercial Ship": [(190, 62, 46), (176, 70, 52)],
    "Military Ship": [(146, 156, 166)],
}
CONTAINERS: list[Colour] = [(36, 104, 200), (240, 150, 36), (44, 160, 104), YELLOW, (220, 224, 226), (70, 170, 215)]
TEAK = (206, 158, 98)

KINDS = combine(
    "Ship",
    {
        "Aircraft Carrier + Military Ship": 2,
        "Destroyer + Military Ship": 2,
        "Cargo Ship + Commercial Ship + Container Ship": 2,
        "Cargo Ship + Commercial Ship + Liquid Cargo Ship": 2,
        "Passenger Ship + Commercial Ship + Cruise Ship": 1,
        "Passenger Ship + Civilian Ship + Cruise Ship": 1,
        "Passenger Ship + Civilian Ship + Yacht": 2,
    },
)


def sketch_ship(random: np.random.Generator, attributes: Mapping[str, str]) -> Sketch:
    add_deck, half_beam, shoulder, lengths = DESIGNS[attributes.get("Subcat", attributes["Purpose"])]
    sketch = Sketch()
    sketch.add_raised(_hull(-50, 50, half_beam, shoulder), pick_colour(random, HULLS[attributes["Usage"]]))
    add_deck(sketch, random)
    return sketch.placed(random.uniform(*lengths) / 100)


def _hull(stern: float, bow: float, half_beam: float, shoulder: float) -> Points:
    """An outline whose sides curve in to the bow from `shoulder` on."""
    curve = [complex(bow + (shoulder - bow) * t, half_beam * t * (2 - t)) for t in (0, 0.2, 0.45, 0.7, 1)]
    return symmetric(*curve, complex(stern + 6, half_beam), complex(stern, 0.75 * half_beam))


def _add_bridge(sketch: Sketch) -> None:
    sketch.add_raised(slab(-44, -33, 12), WHITE, rim=1)
    sketch.add(oval(-40, 2.5, 3), BLACK)


def _add_containers(sketch: Sketch, random: np.random.Generator) -> None:
    sketch.add(slab(-31, 33, 10), BLACK)
    for x in range(-30, 30, 16):
        for y in -9.5, -2.8, 3.9:
            sketch.add(box(x, x + 14, y, y + 5.6), pick_colour(random, CONTAINERS))
    _add_bridge(sketch)


def _add_tanks(sketch: Sketch, random: np.random.Generator) -> None:
    paint = pick_colour(random, [WHITE])
    for x in -20, 2, 24:
        for radius, light in (10, 0.45), (8.8, 0.85), (6, 1):
            sketch.add(oval(x, radius, radius), shade(paint, light))
    sketch.add(slab(-33, 38, 0.4), (96, 100, 104))
    _add_bridge(sketch)


def _add_pools(sketch: Sketch, random: np.random.Generator) -> None:
    sketch.add_raised(_hull(-43, 34, 9, 22), WHITE)
    for x in range(-32, 20, 10):
        for side in -10.5, 10.5:
            sketch.add(oval(complex(x, side), 3.5, 1.5), (250, 140, 30))
    for stern in -36, random.uniform(-2, 4):
        sketch.add_raised(slab(stern, stern + 19, 5.5), (40, 200, 240), rim=1)
    sketch.add(oval(-10, 4.5, 3.5), GLASS)


def _add_cabin(sketch: Sketch, random: np.random.Generator) -> None:
    sketch.add(_hull(-46, 40, 10.5, 0), pick_colour(random, [TEAK]))
    sketch.add(_hull(-26, 20, 9.5, 4), GLASS)
    sketch.add_raised(_hull(-28, 8, 7.5, -2), WHITE, rim=1)


def _add_guns(sketch: Sketch, random: np.random.Generator) -> None:
    sketch.add_raised(_hull(-18, 16, 6.5, 10), (208, 214, 220))
    for x in -10, 2:
        sketch.add(slab(x - 3, x + 3, 2.8), BLACK)
    for x, facing in (25, 1), (-27, -1):
        sketch.add(x + slab(0, 13, 0.7) * facing * np.exp(1j * random.uniform(-0.25, 0.25)), BLACK)
        sketch.add_raised(oval(x, 5, 5), (70, 78, 88), rim=1)
    sketch.add(oval(-43, 3.5, 3.5), WHITE)


def _add_flight_deck(sketch: Sketch, random: np.random.Generator) -> None:
    deck = np.array([49 - 8j, 49 + 8j, 26 + 16j, -38 + 16j, -49 + 12j, -49 - 12j, -20 - 18j, 20 - 18j, 27 - 11j])
    sketch.add(deck, (168, 176, 184))
    sketch.add(deck * 0.93, (56, 60, 68))
    for side in -5.5j, 5.5j:
        sketch.add((slab(-43, 22, 0.4) + side) * np.exp(-0.14j) - 3j, WHITE)
    for x in range(-40, 40, 14):
        sketch.add(slab(x, x + 8, 0.7) * np.exp(-0.14j) - 3j, YELLOW)
    sketch.add_raised(box(-10, 10, 8, 15) + random.uniform(-10, 5), (214, 220, 226), rim=1)


DESIGNS = {  # the deck, half the beam, where the bow begins, and the range of lengths in pixels
    "Aircraft Carrier": (_add_flight_deck, 11, 20, (76, 95)),
    "Destroyer": (_add_guns, 10, 5, (66, 90)),
    "Container Ship": (_add_containers, 13.5, 28, (68, 95)),
    "Liquid Cargo Ship": (_add_tanks, 13.5, 28, (66, 92)),
    "Cruise Ship": (_add_pools, 13.5, 20, (68, 95)),
    "Yacht": (_add_cabin, 15, 0, (55, 66)),
}
