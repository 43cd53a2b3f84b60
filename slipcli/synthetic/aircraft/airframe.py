"""A whole aircraft, with proportions and paint drawn from wide ranges."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from slipcli.synthetic.aircraft.designs import BENEATH, DELTA, FLYING, JET, REAR, ROOTS, STRAIGHT, Design, pick
from slipcli.synthetic.aircraft.engines import SOOT, Engines
from slipcli.synthetic.aircraft.livery import Livery, add_markings, choose_livery
from slipcli.synthetic.aircraft.solids import Solid
from slipcli.synthetic.aircraft.wings import Wing, plan_wing, tapered
from slipcli.synthetic.drawing import oval, shade, slab, symmetric

Range = tuple[float, float]


class Build(NamedTuple):
    radius: Range  # of the fuselage
    nose: Range  # lengths
    tail_cone: Range
    span: Range  # of one wing
    centre: Range  # of lift, along x


BUILDS = {
    "light": Build((5.5, 8), (14, 26), (48, 62), (52, 64), (12, 24)),
    "business": Build((4.4, 6.6), (15, 24), (30, 42), (42, 54), (-4, 8)),
    "airliner": Build((3.6, 5.8), (10, 16), (24, 34), (41, 56), (-3, 8)),
    "transport": Build((4.8, 8), (10, 17), (26, 42), (47, 62), (3, 14)),
    "bomber": Build((2.8, 4.4), (10, 22), (25, 45), (46, 62), (0, 14)),
    "fighter": Build((3.2, 4.8), (20, 30), (15, 25), (29, 39), (-16, -6)),
}


def build_aircraft(random: Generator, design: Design) -> Solid:
    sun = random.uniform(0.2, 1.5) * np.exp(2j * np.pi * random.random())
    solid, livery = Solid(sun, random.uniform(0.25, 0.85)), choose_livery(random, design.finish)
    radius, nose, tail_cone, span, centre = (random.uniform(*limits) for limits in BUILDS[design.build])
    wing = plan_wing(random, design, span, min(centre, 4) if design.position == REAR else centre)
    is_high = random.random() < {"transport": 0.8, "bomber": 0.7, "light": 0.45}.get(design.build, 0.1)
    height = 2 + radius * (1.6 if is_high else 0.7)
    engines = Engines(random, solid, design, wing, radius, height, livery.engines)
    under_wing = design.position == BENEATH or (design.position == ROOTS and random.random() < 0.5)

    if design.wing == FLYING:
        fuselage = partial(_add_hump, solid, wing, 2 * radius, height, livery)
    else:
        fuselage = partial(_add_fuselage, random, solid, design, (radius, nose, tail_cone), livery)
    wings = partial(_add_wings, random, solid, design, wing, height, livery)
    layers: list[Callable[[], None]] = [fuselage, wings] if is_high and design.wing == STRAIGHT else [wings, fuselage]
    layers.insert(0 if under_wing else 2, engines.add)
    for add_layer in layers:  # from the bottom up
        add_layer()
    if design.wing != FLYING:
        _add_tail(random, solid, design, 2 + 1.5 * radius, livery)
    add_markings(random, solid, design.finish, wing, height)
    if design.has_rotodome:
        _add_rotodome(random, solid, 2 * radius + 7)
    return solid


def _add_wings(random: Generator, solid: Solid, design: Design, wing: Wing, height: float, livery: Livery) -> None:
    if design.build in ("airliner", "transport") and design.propulsion == JET and random.random() < 0.5:
        for y in wing.span * np.linspace(0.25, 0.65, random.integers(3, 5)):  # the flap tracks' fairings
            solid.add_pair(wing.at(y, 1) + slab(-1.8, 2, 0.3), height, livery.wings, "wings")
    solid.add_pair(wing.outline(), height, livery.wings, "wings")
    solid.add_pair(wing.outline(0.7, 1), height, (0, 0, 0, int(random.integers(50))))
    edge = pick(random, [(255, 255, 255), SOOT])
    solid.add_pair(wing.outline(0, random.uniform(0.06, 0.16)), height, (*edge, int(random.integers(110))))
    tip, extra = wing.at(wing.span, 0.5), random.random()
    if extra < 0.12 or (design.build == "fighter" and extra < 0.4):  # tanks or missile rails
        solid.add_pair(oval(tip + 1, random.uniform(5, 8), random.uniform(0.4, 1.3)), height, livery.wings, "wings")
    elif extra < 0.3:
        solid.add_pair(
            tip + np.array([2, -3 + 1.5j, -4 + 1.5j, -2]), height + np.array([0, 4, 4, 0]), livery.trim, "wings"
        )


def _add_fuselage(
    random: Generator, solid: Solid, design: Design, sizes: tuple[float, float, float], livery: Livery
) -> None:
    radius, nose, tail_cone = sizes
    height, along = 2 + radius, np.array([0, 0.06, 0.2, 0.45, 0.72, 1])
    is_fighter = design.build == "fighter"
    if is_fighter:  # strakes and intakes widen the body
        width, start = radius + random.uniform(1, 3.5) * design.engines, random.uniform(8, 24)
        side = start + 12 + 0j, complex(start, 0.8 * width), complex(start - 14, width), complex(-44, 0.85 * width)
        solid.add(symmetric(*side), height, shade(livery.body, 0.94), "fuselage")
    bluntness = random.uniform(0.75, 1) if is_fighter else random.uniform(0.45, 0.75)
    end = random.uniform(0.12, 0.3)
    axis = np.concatenate([50 - nose * along, -50 + tail_cone * np.array([1, 0.7, 0.35, 0])])
    profile = np.concatenate([(1 - (1 - along) ** 2) ** bluntness, [1, random.uniform(0.7, 0.92), 0.4 + end / 2, end]])
    solid.add_tube(axis, radius * profile, height, livery.body, "fuselage")
    glass = (*pick(random, [SOOT, (40, 60, 84), (90, 140, 170)]), int(random.integers(80, 255)))
    if is_fighter or (design.build in ("light", "business") and random.random() < 0.25):
        solid.add(oval(random.uniform(22, 30), random.uniform(5, 9), 0.55 * radius), height, glass)
    else:
        depth, x = (random.uniform(3, 7), 28) if design.build == "light" else (random.uniform(1, 2.5), 50 - 0.5 * nose)
        solid.add(x + symmetric(depth + 1, depth + 0.6j * radius, -1 + 0.75j * radius, 0.5), height, glass)


def _add_hump(solid: Solid, wing: Wing, radius: float, height: float, livery: Livery) -> None:
    axis = [wing.at(0, depth) for depth in (0.02, 0.12, 0.3, 0.6, 0.95)]
    solid.add_tube(axis, radius * np.array([0.1, 0.7, 1, 0.8, 0.1]), height, livery.body, "fuselage")


def _add_tail(random: Generator, solid: Solid, design: Design, height: float, livery: Livery) -> None:
    is_fighter, fin_height = design.build == "fighter", random.uniform(12, 19)
    sweep = random.uniform(0, 22) if design.wing == STRAIGHT else random.uniform(26, 46)
    chord = random.uniform(13, 19) if is_fighter else random.uniform(9, 14)
    plane = tapered(random.uniform(15, 23), chord, random.uniform(0.3, 0.8 - sweep / 100), sweep, random.random())
    plane = plane.moved(random.uniform(-53, -47) - plane.trailing.min())
    has_two_fins = random.random() < (0.55 if is_fighter else 0.1)
    is_t_tail = not (is_fighter or has_two_fins) and random.random() < (0.7 if design.position == REAR else 0.25)
    fin, rise = np.array([-31, -45, -51, -47]) + 0j, height + fin_height * np.array([0, 1, 1, 0])
    if design.wing != DELTA or random.random() < 0.3:
        colour = pick(random, [livery.wings, livery.body])
        solid.add_pair(plane.outline() - 3 * is_t_tail, height + fin_height * is_t_tail, colour, "tail")
    elif random.random() < 0.5:  # canards
        solid.add_pair(tapered(13, 12, 0.25, 48).moved(32).outline(), height, livery.wings, "tail")
    if has_two_fins and is_fighter:
        solid.add_pair(fin + 4 + 6j + 1j * random.uniform(0, 0.35) * (rise - height), rise, livery.trim, "tail")
    elif has_two_fins:
        solid.add_pair(oval(plane.at(plane.span, 0.5), 6, 0.6), height + 3, livery.trim, "tail")
    else:
        solid.add_pair(fin + np.array([0.5j, 0, 0, 0.7j]), rise, livery.trim, "tail")


def _add_rotodome(random: Generator, solid: Solid, height: float) -> None:
    centre, radius = random.uniform(-22, -4), random.uniform(9, 14)
    is_dark = random.random() < 0.65
    solid.add(oval(centre, radius, radius) + 5 * solid.sun, height, (0, 0, 8, 150))
    solid.add(oval(centre, radius, radius), height, shade(SOOT, 1.3) if is_dark else (214, 216, 216), "fuselage")
    if is_dark:
        solid.add(centre + slab(-radius, radius, 0.2 * radius) * np.exp(1j * random.uniform(0, 3)), height, (235,) * 3)
