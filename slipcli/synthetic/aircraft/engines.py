"""Engines at their true size: blunt jet pods on pylons, and pointed propeller nacelles with thin blades."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from slipcli.synthetic.aircraft.designs import ABOVE, BENEATH, EMBEDDED, FLYING, JET, NOSE, REAR, ROOTS, Design, pick
from slipcli.synthetic.aircraft.solids import Solid
from slipcli.synthetic.aircraft.wings import Wing
from slipcli.synthetic.drawing import Colour, shade, slab

SOOT = (34, 34, 38)
POD = np.array([0, 0.06, 0.3, 0.62, 0.7, 1]), np.array([0.82, 0.95, 1, 0.9, 0.66, 0.36])  # shares of length, radius
NACELLE = np.array([0, 0.07, 0.12, 0.3, 0.65, 1]), np.array([0.08, 0.42, 0.72, 1, 1, 0.35])
POD_RADII = {1: (3, 4.2), 2: (2.3, 4), 3: (2.2, 3.2), 4: (1.8, 2.9), 8: (1.2, 1.6), 10: (1.2, 1.5)}


@dataclass
class Engines:
    """All of one aircraft's, which look alike."""

    random: Generator
    solid: Solid
    design: Design
    wing: Wing
    body: float  # the fuselage's radius
    height: float  # the wing's
    colour: Colour

    def __post_init__(self) -> None:
        uniform, count = self.random.uniform, self.design.engines
        self.is_jet = self.design.propulsion == JET
        self.radius = uniform(*POD_RADII[count]) * (1.3 if self.design.build in ("light", "business") else 1)
        self.radius *= 1 if self.is_jet else 0.88
        self.length = 4 + self.radius * uniform(2, 3.6)
        self.blades = int(pick(self.random, [2, 3, 3] if self.design.build == "light" else [3, 4, 4, 6]))
        self.blade_colour = pick(self.random, [SOOT, SOOT, (80, 82, 86), (130, 132, 134), self.colour])
        self.blade_width = uniform(0.1, 0.5)
        self.blade_length = uniform(9, 13) if count <= 2 else uniform(5.5, 7.5) if count == 4 else 3.6
        self.rim = pick(self.random, [SOOT, (200, 202, 206), self.colour, self.colour])

    def add(self) -> None:
        position = self.design.position
        if position == NOSE:
            self._add_on_nose()
        elif position == REAR:
            self._add_at_rear()
        elif position == ROOTS:
            self._add_at_roots()
        else:
            self._add_on_wings()

    def _add_on_nose(self) -> None:
        if self.is_jet:  # a blunt intake
            self.solid.add_tube(
                [53, 50, 38], self.body * np.array([0.66, 0.8, 0.9]), self.height, self.colour, "engines"
            )
            self.solid.add(slab(52, 53.5, 0.62 * self.body), self.height, SOOT, "engines")
        else:
            self._nacelle(54, 18, 0.72 * self.body, self.height)

    def _add_at_rear(self) -> None:
        count, height = self.design.engines, self.height + 2
        front = self.random.uniform(-24, -12)
        if self.is_jet and (self.design.build == "fighter" or count == 1):  # inside, with the nozzles showing
            radius = self.random.uniform(2.8, 3.8)
            metal = shade((110, 104, 98), self.random.uniform(0.4, 1.3))
            for y in [0.0] if count == 1 else self.random.uniform(1, 1.8) * radius * np.array([-1, 1]):
                radii = radius * np.array([0.3, 1, 1.05])
                self.solid.add_tube(np.array([-8, -24, -43]) + 1j * y, radii, height, self.colour, "engines")
                self.solid.add_tube(np.array([-43, -51]) + 1j * y, [radius, 0.7 * radius], height, metal, "engines")
            return
        if count % 2 and self.is_jet:
            self._pod(front - 6, 1.3 * self.length, height + 4)
        elif count % 2:
            self._nacelle(-54, -18, self.radius, height)
        first = 0.85 * self.body + self.radius + 0.6 if self.is_jet else self.body + 0.8 * self.blade_length
        for y in first + 2.05 * self.radius * np.arange(count // 2):
            self.solid.add(front + slab(-0.7 * self.length, -0.3 * self.length, y), height, self.colour, "engines")
        for y in _both_sides(first + 2.05 * self.radius * np.arange(count // 2)):
            if self.is_jet:
                self._pod(complex(front, y), 1.15 * self.length, height)
            else:
                self._nacelle(complex(front - 1.3 * self.length, y), -1.4 * self.length, self.radius, height)

    def _add_at_roots(self) -> None:
        """Ducts that hug the fuselage, and end behind the wing."""
        radius, overhang = min(self.radius, 3), self.random.uniform(4, 11)
        stations = self.body + radius * (0.8 + 1.9 * np.arange(self.design.engines // 2))
        back = self.wing.at(stations[0], 1).real - overhang
        length = self.random.uniform(20, 34)
        for y in _both_sides(stations):
            axis = complex(back, y) + np.array([length, length - 3, 4])
            self.solid.add_tube(axis, radius * np.array([0.8, 1, 1]), self.height, self.colour, "engines")
            self.solid.add_tube(
                axis[-1] - np.array([0, 4]), [radius, 0.7 * radius], self.height, (70, 68, 68), "engines"
            )

    def _add_on_wings(self) -> None:
        position, uniform = self.design.position, self.random.uniform
        reach, overlap, pushes = uniform(0.75, 1.15), uniform(0.75, 1.15), self.random.random() < 0.7
        stations = self._stations()
        for y in _both_sides(stations) if stations.size else [0.0]:
            edge, back = self.wing.at(y), self.wing.at(y, 1)
            chord = min((edge - back).real, 36)
            height = self.height + {BENEATH: -1.5, ABOVE: 3}.get(position, 0)
            if self.is_jet and position == BENEATH:
                self.solid.add(edge + slab(-3, 0.6 * self.length, 0.45), height, self.colour, "engines")
                self._pod(edge + reach * self.length, self.length, height)
            elif self.is_jet and position == ABOVE:
                self._pod(edge + (reach - 0.85) * 2 * self.length, 1.3 * self.length, height)
            elif self.is_jet:
                self._buried_jet(edge - (0.2 * chord if self.design.wing == FLYING else -1), chord)
            elif position == EMBEDDED and pushes:
                self._nacelle(back - 0.5 * self.length, -0.5 * (self.length + chord), 0.8 * self.radius, height)
            else:
                ahead = reach * self.length * (0.4 if position == EMBEDDED else 1)
                behind = chord * overlap * (1 if position == ABOVE else 0.5)
                self._nacelle(edge + ahead, ahead + behind, self.radius, height)

    def _stations(self) -> np.ndarray:
        """On the right wing."""
        per_wing, span, uniform = self.design.engines // 2, self.wing.span, self.random.uniform
        if self.is_jet and self.design.position == EMBEDDED:
            return self.body + uniform(4, 10) + 2.2 * self.radius * np.arange(per_wing)
        if self.is_jet and per_wing >= 4:  # in pairs
            pylons = span * np.array([uniform(0.32, 0.4), uniform(0.6, 0.68)])
            return np.array([*(pylons - self.radius), *(pylons + self.radius), 0.84 * span])[:per_wing]
        if self.is_jet:
            first = max(span * uniform(0.27, 0.4), self.body + 2 * self.radius)
            return first + max(span * uniform(0.2, 0.3), 3 * self.radius) * np.arange(per_wing)
        first = self.body + self.blade_length + uniform(0.5, 4)
        step = min(2 * self.blade_length + uniform(0.5, 3), (0.88 * span - first) / max(per_wing - 1, 1))
        return first + step * np.arange(per_wing)

    def _pod(self, front: complex, length: float, height: float) -> None:
        self.solid.add_tube(front - length * POD[0], self.radius * POD[1], height, self.colour, "engines")
        self.solid.add(front + slab(-0.7, 0, 0.8 * self.radius), height, self.rim)
        self.solid.add(front - length + slab(0, 0.2 * length, 0.45 * self.radius), height, (*SOOT, 130))

    def _buried_jet(self, front: complex, chord: float) -> None:
        """A swelling of the wing between an intake and an exhaust."""
        radii = self.radius * np.array([0.9, 1.1, 0.8])
        self.solid.add_tube(front - chord * np.array([0, 0.3, 0.9]), radii, self.height, self.colour, "engines")
        for end in front, front - 0.9 * chord:
            self.solid.add(end + slab(-1, 1, 0.8 * self.radius), self.height, SOOT, "engines")

    def _nacelle(self, spinner: complex, length: float, radius: float, height: float) -> None:
        """A negative `length` makes it a pusher."""
        hub = spinner - 0.08 * length
        for angle in 2 * np.pi * (self.random.random() + np.arange(self.blades) / self.blades):
            tip = self.blade_length * np.exp(1j * angle)
            blade = np.array([0, 0.6, 1, 0.6]) * tip + np.array([0, 0.7j, 0, -0.7j]) * np.exp(1j * angle)
            twist = self.blade_width * np.array([0, 1, 0, -1])
            self.solid.add(hub + twist + 1j * blade.real, (height + blade.imag).clip(0), self.blade_colour, "engines")
        self.solid.add_tube(spinner - length * NACELLE[0], radius * NACELLE[1], height, self.colour, "engines")


def _both_sides(stations: np.ndarray) -> list[float]:
    return [*stations, *-stations]
