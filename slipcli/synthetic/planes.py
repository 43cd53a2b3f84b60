"""Planes. Usage shows in the livery and Purpose in the fuselage; engines are larger and bolder than life."""

from collections.abc import Mapping

import numpy as np

from slipcli.synthetic.drawing import (
    BLACK,
    GLASS,
    WHITE,
    YELLOW,
    Colour,
    Sketch,
    oval,
    pick_colour,
    shade,
    slab,
    symmetric,
)
from slipcli.synthetic.kinds import combine

LIVERIES: dict[str, tuple[list[Colour], Colour]] = {  # paints and trim
    "Civilian Aircraft": ([YELLOW, (250, 214, 84)], WHITE),
    "Commercial Aircraft": ([WHITE], (30, 100, 205)),
    "Military Aircraft": ([(100, 142, 76), (114, 142, 72)], (62, 96, 54)),
}
WINGS = {  # the leading edge at root and tip, then the trailing edge at tip and root
    "Straight wing": (17 + 0j, 15 + 50j, 3 + 50j, -2 + 0j),
    "Swept wing": (24 + 0j, -16 + 47j, -25 + 47j, 0j),
    "Swept delta wing": (36 + 0j, -18 + 43j, -23 + 43j, -23 + 0j),
}
FUSELAGE_RADII = {"Airborne Early Warning Aircraft": 6.0, "Airline Aircraft": 5.5, "Transport Aircraft": 11.0}
WING_STATIONS = {"Twin-engine": [-23, 23], "Four-engine": [-37, -20, 20, 37]}

KINDS = combine(
    "Plane",
    {
        "Airborne Early Warning Aircraft + Civilian Aircraft": 1,
        "Airborne Early Warning Aircraft + Military Aircraft": 3,
        "Airline Aircraft + Civilian Aircraft": 1,
        "Airline Aircraft + Commercial Aircraft": 3,
        "Transport Aircraft + Civilian Aircraft": 2,
        "Transport Aircraft + Commercial Aircraft": 1,
        "Transport Aircraft + Military Aircraft": 1,
    },
    {
        "On the nose + One-engine": 3,
        "Rear fuselage + One-engine": 1,
        "Rear fuselage + Twin-engine": 2,
        "Beneath the wings + Twin-engine": 2,
        "Beneath the wings + Four-engine": 4,
    },
    dict.fromkeys(WINGS, 1),
    {"Jet": 1, "Propeller": 1},
)


def sketch_plane(random: np.random.Generator, attributes: Mapping[str, str]) -> Sketch:
    paints, trim = LIVERIES[attributes["Usage"]]
    paint = pick_colour(random, paints)
    sketch = Sketch()
    with sketch.part("wings"):
        _add_wings(sketch, WINGS[attributes["Wing configuration"]], paint, trim)
    with sketch.part("tail"):
        sketch.add(symmetric(-35, -45 + 18j, -50 + 18j, -47), trim)
    with sketch.part("fuselage"):
        _add_fuselage(sketch, attributes["Purpose"], paint, trim)
    with sketch.part("engines"):
        _add_engines(sketch, attributes)
    return sketch.placed(random.uniform(0.58, 0.8))


def _add_wings(sketch: Sketch, wing: tuple[complex, ...], paint: Colour, trim: Colour) -> None:
    root, tip, back_tip, back_root = wing
    sketch.add(symmetric(*wing), shade(paint, 0.65))
    sketch.add(symmetric(root - 1, tip - 1, back_tip + 2, back_root + 3), paint)
    stripe = np.array([tip + (root - tip) / 8, tip, back_tip, back_tip + (back_root - back_tip) / 8])
    sketch.add(stripe, trim)
    sketch.add(stripe.conj(), trim)


def _add_fuselage(sketch: Sketch, purpose: str, paint: Colour, trim: Colour) -> None:
    radius = FUSELAGE_RADII[purpose]
    profile = (50, 0.1), (47, 0.5), (42, 0.82), (34, 1), (-22, 1), (-36, 0.65), (-50, 0.2)
    sketch.add_rounded(symmetric(*(complex(x, width * radius) for x, width in profile)), paint)
    sketch.add(symmetric(43, 40 + 0.6j * radius, 36 + 0.7j * radius, 39), GLASS)
    sketch.add(oval(-41, 9, 1.2), shade(trim, 0.7))
    if purpose == "Airline Aircraft":
        sketch.add(slab(-28, 31, 1.2), trim)
    elif purpose == "Transport Aircraft":
        for x in -20, -3, 14:
            sketch.add_raised(slab(x, x + 14, 6.5), (176, 116, 66), rim=1)
    else:
        sketch.add(oval(-3, 14, 14), BLACK)
        sketch.add(oval(-3, 11.5, 11.5), (70, 205, 225))
        sketch.add(slab(-5, -1, 11.5), WHITE)


def _add_engines(sketch: Sketch, attributes: Mapping[str, str]) -> None:
    disc_radius = 7.6 if attributes["Number of engines"] == "Four-engine" else 11
    facing = -1 if attributes["Engine position"] == "Rear fuselage" else 1  # propellers at the rear push
    for at in _engine_places(attributes):
        if attributes["Propulsion type"] == "Jet":
            sketch.add(at + symmetric(11 + 4.4j, 8 + 5.4j, -4 + 5.4j, -11 + 3.2j), BLACK)
            sketch.add(at + slab(-4, 6, 0.8), (84, 92, 106))
            sketch.add(at + slab(9, 11, 3), (196, 214, 232))
        else:
            sketch.add(oval(at, 9, 3.8), BLACK)
            sketch.add(oval(at + 7 * facing, 4.6, disc_radius), (232, 36, 36))
            sketch.add(oval(at + 7 * facing, 1.6, 1.6), WHITE)


def _engine_places(attributes: Mapping[str, str]) -> list[complex]:
    count, position = attributes["Number of engines"], attributes["Engine position"]
    if count == "One-engine":
        return [43 if position == "On the nose" else -43]
    if position == "Rear fuselage":
        offset = FUSELAGE_RADII[attributes["Purpose"]] / 2 + 9
        return [complex(-31, side * offset) for side in (-1, 1)]
    root, tip, *_ = WINGS[attributes["Wing configuration"]]
    return [complex(root.real + (tip - root).real * abs(y) / tip.imag + 4, y) for y in WING_STATIONS[count]]
