"""The plan of a right wing or tailplane."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from slipcli.synthetic.aircraft.designs import DELTA, DIAMOND, FLYING, STRAIGHT, VARIABLE, Design
from slipcli.synthetic.drawing import Points

Numbers = NDArray[np.float64]


class Wing(NamedTuple):
    stations: Numbers  # y, from the centre line to the tip
    leading: Numbers  # x at each station
    trailing: Numbers

    @property
    def span(self) -> float:
        return float(self.stations[-1])

    def at(self, y: float, depth: float = 0) -> complex:
        """The point `depth` of the chord behind the leading edge."""
        return complex(np.interp(abs(y), self.stations, self.leading + depth * (self.trailing - self.leading)), y)

    def outline(self, front: float = 0, back: float = 1) -> Points:
        chords = self.trailing - self.leading
        edges = [self.leading + depth * chords + 1j * self.stations for depth in (front, back)]
        return np.concatenate([edges[0], edges[1][::-1]])

    def patch(self, inner: float, outer: float, front: float, back: float) -> list[complex]:
        """Between these shares of the span and of the chord."""
        corners = (inner, front), (outer, front), (outer, back), (inner, back)
        return [self.at(share * self.span, depth) for share, depth in corners]

    def moved(self, x: float) -> "Wing":
        return Wing(self.stations, self.leading + x, self.trailing + x)


def tapered(span: float, chord: float, taper: float, sweep: float, rounding: float = 0) -> Wing:
    """With the root's leading edge at the origin. `sweep` is that edge's, in degrees."""
    shares = np.array([0, 0.36, 0.93, 0.98, 1])
    chords = chord * (1 + (taper - 1) * shares)
    leading = -_slope(sweep) * span * shares
    cut = rounding * chords * np.array([0, 0, 0, 0.12, 0.35])
    return Wing(span * shares, leading - cut, leading - chords + cut)


def plan_wing(random: Generator, design: Design, span: float, centre: float) -> Wing:
    """The main wing, whose lift acts near x = `centre`. `span` is half that of a swept wing on this build."""
    if design.wing == FLYING:
        return _flying_wing(random)
    if design.wing == VARIABLE:
        return _variable_wing(random, span)
    if design.wing in (DELTA, DIAMOND):
        span, tip = random.uniform(27, 40) + 1.5 * design.engines, random.uniform(1, 9)
        is_delta = design.wing == DELTA
        back = min(span * _slope(random.uniform(48, 62) if is_delta else random.uniform(33, 46)), 62)
        chord = back + tip + span * _slope(random.uniform(-5, 5) if is_delta else random.uniform(14, 30))
        wing = tapered(span, chord, tip / chord, np.degrees(np.arctan(back / span)))
        return wing.moved(min(chord - random.uniform(26, 42), 40))
    if design.wing == STRAIGHT:
        wing = _straight_wing(random, design.build, span * random.uniform(1, 1.25))
    else:
        wing = _swept_wing(random, design.build, span)
    return wing.moved(centre - wing.at(0.4 * wing.span, 0.3).real)


def _straight_wing(random: Generator, build: str, span: float) -> Wing:
    chord = random.uniform(*{"light": (17, 25), "fighter": (22, 30), "business": (16, 24)}.get(build, (12, 21)))
    taper = random.uniform(0.5, 1) if build == "light" else random.uniform(0.33, 0.7)
    sweep = np.degrees(np.arctan(chord * (1 - taper) / span)) * random.uniform(0, 1)
    wing = tapered(span, chord, taper, sweep, random.random())
    if random.random() < 0.4:  # a centre section of even chord
        wing.leading[0], wing.trailing[0] = wing.leading[1], wing.trailing[1]
    return wing


def _swept_wing(random: Generator, build: str, span: float) -> Wing:
    if build == "fighter":
        return tapered(span, random.uniform(28, 40), random.uniform(0.2, 0.35), random.uniform(38, 50))
    wing = tapered(span, random.uniform(15, 26), random.uniform(0.17, 0.4), random.uniform(23, 41), random.random() / 2)
    if random.random() < 0.6:  # the trailing edge runs straight out to a kink
        wing.trailing[0] += random.uniform(0.5, 1) * (wing.trailing[1] - wing.trailing[0])
    return wing


def _variable_wing(random: Generator, span: float) -> Wing:
    """A long, sharply swept glove, out of which a narrow panel swings."""
    pivot, chord = random.uniform(10, 15), random.uniform(11, 15)
    sweep = random.uniform(14, 28) if random.random() < 0.6 else random.uniform(28, 66)
    reach = (max(span, 42) - pivot) * random.uniform(0.85, 1)
    tip = reach * np.exp(1j * np.radians(90 + sweep))
    stations = np.array([0, 0.55 * pivot, pivot, pivot + 0.95 * tip.imag, pivot + tip.imag])
    glove = random.uniform(26, 44)
    leading = np.array([glove, 0.3 * glove, 0, 0.95 * tip.real, tip.real - 2])
    chords = np.array([glove + chord + 12, 0.3 * glove + chord + 5, chord, 0.45 * chord, 0.25 * chord])
    chords[2:] /= np.sqrt(np.cos(np.radians(sweep)))
    return Wing(stations, leading, leading - chords).moved(random.uniform(-6, 5))


def _flying_wing(random: Generator) -> Wing:
    stations = 100 * np.array([0, 0.14, 0.26, 0.46, 0.87, 1])
    slope = _slope(random.uniform(26, 42))
    leading = 40 - slope * stations
    chord = random.uniform(14, 22)
    if random.random() < 0.65:  # a saw-toothed trailing edge
        root = chord + random.uniform(68, 82) * slope
        chords = np.array([root, root - 28 * slope, root - 28 * slope, chord, chord, 0.5])
    else:
        chords = np.interp(stations, [0, 100], [random.uniform(42, 70), 0.7 * chord])
    return Wing(stations, leading, leading - chords)


def _slope(degrees: float) -> float:
    return float(np.tan(np.radians(degrees)))
