"""Where things are: a coast of parallel strips at any angle, and a free place on it for each object.

Positions here are in the coast's own frame: x along the shore and y inland, from the middle of the image.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slipcli.synthetic.drawing import CIRCLE, Points, Sketch

TILE = 256  # the size of scene that has one road or lot
GAP = 3  # pixels between objects
MARGIN = 2  # pixels between an object and the edge of the image
TRIES = 120


class Strip(NamedTuple):
    surface: str
    near: float  # the edge towards the sea
    far: float


class GroundPlan:
    def __init__(self, random: np.random.Generator, size: int) -> None:
        self.size = size
        self.reach = 0.72 * max(size, TILE)  # past the corners
        self.turn = complex(np.exp(2j * np.pi * random.random()))
        self.strips = _lay_strips(random, size, self.reach)
        self._taken = np.empty((0, len(CIRCLE)))

    def to_image(self, sketch: Sketch) -> Sketch:
        return sketch.placed(self.turn, self.size * (0.5 + 0.5j))

    def place(self, random: np.random.Generator, sketch: Sketch, surfaces: set[str]) -> Sketch | None:
        """The sketch on a free part of `surfaces` and inside the image, or None if no room was found."""
        strips = [strip for strip in self.strips if strip.surface in surfaces]
        points = sketch.points()
        hull = points[(points[:, None] / CIRCLE).real.argmax(axis=0)]
        turns, centres = self._propose(random, hull, strips[random.integers(len(strips))])
        hulls = hull * turns[:, None] + centres[:, None]
        inside = np.abs((hulls * self.turn).view(np.float64)).max(axis=1) < self.size / 2 - MARGIN
        # Two outlines are apart if, in some direction, one ends before the other begins.
        begins = -_extents(-hulls[inside])
        apart = (begins[:, None] - self._taken).max(axis=2).min(axis=1, initial=np.inf) > GAP
        if not apart.any():
            return None
        chosen = np.flatnonzero(inside)[apart.argmax()]
        placed = sketch.placed(turns[chosen], centres[chosen])
        self._taken = np.vstack([self._taken, _extents(placed.points())])
        return placed

    def moor(self, random: np.random.Generator, sketch: Sketch, row: list[Sketch]) -> Sketch | None:
        """Alongside the last of a `row` of ships, which are the last that were placed; or None if there is no room."""
        heading = row[-1].heading
        stern, _, bow, side = row[-1].placed(1 / heading).bounds()
        berth = complex((stern + bow) / 2 + random.uniform(-8, 8), side + random.uniform(1, 5) - sketch.bounds()[1])
        placed = sketch.placed(heading, heading * berth)
        points = placed.points()
        is_afloat = points.imag.max() < self.strips[0].far - GAP
        is_inside = np.abs((points * self.turn).view(np.float64)).max() < self.size / 2 - MARGIN
        gaps = (-_extents(-points) - self._taken[: -len(row)]).max(axis=1)
        if not (is_afloat and is_inside and (gaps > GAP).all()):
            return None
        self._taken = np.vstack([self._taken, _extents(points)])
        return placed

    def _propose(self, random: np.random.Generator, hull: Points, strip: Strip) -> tuple[Points, Points]:
        """Headings and positions that keep `hull` on the strip. On a road, traffic keeps to the right."""
        surface, near, far = strip
        if surface == "road":
            lane = random.choice([-1, 1], TRIES)
            turns = lane * np.exp(1j * random.normal(0, 0.03, TRIES))
            y = (near + far) / 2 + lane * (far - near) / 4.1
        else:
            turns = np.exp(2j * np.pi * random.random(TRIES))
            across = (hull * turns[:, None]).imag
            first, last = near - across.min(axis=1) + GAP, far - across.max(axis=1) - GAP
            y = first + (last - first) * random.random(TRIES) ** 2  # along an edge, which leaves room for more
        return turns, random.uniform(-0.6, 0.6, TRIES) * self.size + 1j * y


def _extents(points: Points) -> NDArray[np.float64]:
    """How far the points of the last axis reach in each direction of CIRCLE."""
    return np.asarray((points[..., None] * CIRCLE.conj()).real.max(axis=-2))


def _lay_strips(random: np.random.Generator, size: int, reach: float) -> list[Strip]:
    inland = [("quay", 7.0)]
    for block in range(max(1, round(size / TILE))):
        inland.append(("lot", 52.0) if block % 2 else ("road", 38.0))
        inland.append(("grass", random.uniform(16, 22) * max(1, size / TILE) ** 0.6))
    edge = size * random.uniform(-0.25, -0.21)
    edge += max(0, TILE - size) * random.uniform(-0.5, 0.5)  # a small scene has room for one part of the coast
    strips = [Strip("water", -reach, edge)]
    for surface, width in inland:
        strips.append(Strip(surface, edge, edge := edge + width))
    return [*strips, Strip("apron", edge, reach)]
