"""An aircraft as lit polygons that have heights. It is 100 units long, with its nose at x = 50."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slipcli.synthetic.drawing import Colour, Points, shade

STRIPS = np.linspace(-1, 1, 8)  # across a tube


class Face(NamedTuple):
    outline: Points
    heights: NDArray[np.float64]  # of its corners above the ground
    colour: Colour  # a fourth number is its opacity
    part: str | None  # None for paint on what is there already


@dataclass
class Solid:
    sun: complex  # where the shadow of a point at height 1 falls
    relief: float  # how much the shaded side of a surface darkens
    faces: list[Face] = field(default_factory=list)  # from the bottom up

    def add(self, outline: ArrayLike, heights: ArrayLike, colour: Colour, part: str | None = None) -> None:
        corners = np.asarray(outline, np.complex128)
        self.faces.append(Face(corners, np.zeros(len(corners)) + np.asarray(heights), colour, part))

    def add_pair(self, outline: ArrayLike, heights: ArrayLike, colour: Colour, part: str | None = None) -> None:
        """With its mirror image. Dihedral tilts one of the two towards the sun."""
        tilt = 0.12 * self.relief * self.sun.imag
        self.add(outline, heights, shade(colour[:3], 1 + tilt) + colour[3:], part)
        self.add(np.conj(outline), heights, shade(colour[:3], 1 - tilt) + colour[3:], part)

    def add_tube(self, axis: ArrayLike, radii: ArrayLike, height: float, colour: Colour, part: str) -> None:
        """A round body along x, which shades what lies under it."""
        centres, across = np.asarray(axis), 1j * np.asarray(radii)
        far_side = (centres + across)[::-1]
        outline = np.concatenate([centres - across, far_side])
        self.add(outline + self.sun * np.max(across.imag) * 0.7, height, (0, 0, 8, int(170 * self.relief)))
        middles = (STRIPS[:-1] + STRIPS[1:]) / 2
        lit = (np.sqrt(1 - middles**2) - middles * self.sun.imag).clip(0) / np.hypot(1, self.sun.imag)
        for number, light in enumerate(1.06 - self.relief * (1 - lit)):
            strip = np.concatenate([centres + STRIPS[number] * across, far_side])
            self.add(strip, height, shade(colour, light), None if number else part)
