"""Coloured polygons and their anti-aliased painting. A point is a complex number, so a product turns and scales it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

Colour = tuple[int, ...]
Points = NDArray[np.complex128]

PARTS = ("engines", "wings", "fuselage", "tail")  # of a plane
SUPERSAMPLING = 3
SHADOW_OPACITY = [level // 2 for level in range(256)]  # by the opacity of what casts it
CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16)
WHITE, BLACK, GLASS, YELLOW = (242, 243, 240), (22, 24, 28), (28, 52, 78), (244, 196, 40)


def box(x0: float, x1: float, y0: float, y1: float) -> Points:
    return np.array([complex(x0, y0), complex(x1, y0), complex(x1, y1), complex(x0, y1)])


def slab(x0: float, x1: float, half_width: float) -> Points:
    return box(x0, x1, -half_width, half_width)


def oval(centre: complex, x_radius: float, y_radius: float) -> Points:
    return np.asarray(centre + x_radius * CIRCLE.real + 1j * y_radius * CIRCLE.imag, np.complex128)


def symmetric(*side: complex) -> Points:
    """The outline with this side and its mirror image in the x axis."""
    return np.array([*side, *(point.conjugate() for point in reversed(side))], np.complex128)


def shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(255, int(channel * factor)) for channel in colour)


def pick_colour(random: np.random.Generator, colours: Sequence[Colour]) -> Colour:
    return shade(colours[int(random.integers(len(colours)))], random.uniform(0.92, 1.05))


@dataclass
class Sketch:
    """Polygons from the bottom up. Objects are sketched about 100 units long, heading along x."""

    shapes: list[tuple[Points, Colour]] = field(default_factory=list)
    heading: complex = 1  # of length 1
    parts: dict[str, range] = field(default_factory=dict)  # the numbers of each part's shapes

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """What is added in this block is that part."""
        first = len(self.shapes)
        yield
        self.parts[name] = range(first, len(self.shapes))

    def add(self, outline: Points, colour: Colour) -> None:
        self.shapes.append((outline, colour))

    def add_rounded(self, outline: Points, colour: Colour) -> None:
        """A body that darkens towards its sides, as a cylinder along x does."""
        axis = outline.real + 1j * outline.imag.mean()
        for width, light in (1, 0.6), (0.75, 0.9), (0.4, 1.08):
            self.add(axis + width * (outline - axis), shade(colour, light))

    def add_raised(self, outline: Points, colour: Colour, rim: float = 1.5) -> None:
        """A flat top inside a darker rim."""
        centre = outline.mean()
        x, y = (outline - centre).real, (outline - centre).imag
        self.add(outline, shade(colour, 0.55))
        self.add(centre + x * (1 - rim / x.max()) + 1j * y * (1 - rim / y.max()), colour)

    def placed(self, turn: complex, at: complex = 0) -> Self:
        shapes = [(outline * turn + at, colour) for outline, colour in self.shapes]
        return type(self)(shapes, self.heading * turn / abs(turn), self.parts)

    def points(self) -> Points:
        return np.concatenate([outline for outline, _ in self.shapes])

    def bounds(self) -> list[float]:
        points = self.points()
        return [points.real.min(), points.imag.min(), points.real.max(), points.imag.max()]

    def corners(self) -> NDArray[np.float64]:
        """(4, 2): of the box around it that lies along its heading."""
        left, top, right, bottom = self.placed(1 / self.heading).bounds()
        return (box(left, right, top, bottom) * self.heading).view(np.float64).reshape(4, 2)

    def paint(self, mode: str, width: int, height: int, corner: complex = 0) -> Image.Image:
        canvas = Image.new(mode, (width * SUPERSAMPLING, height * SUPERSAMPLING))
        draw = ImageDraw.Draw(canvas)
        for outline, colour in self.shapes:
            draw.polygon(((outline - corner) * SUPERSAMPLING).view(np.float64).tolist(), colour)
        return canvas.reduce(SUPERSAMPLING)

    def masks(self, width: int, height: int) -> dict[str, NDArray[np.bool_]]:
        """(height, width): where each part shows."""
        masks = {}
        for name, numbers in self.parts.items():
            lit = Sketch([(outline, (255 * (own in numbers),)) for own, (outline, _) in enumerate(self.shapes)])
            masks[name] = np.asarray(lit.paint("L", width, height)) >= 128
        return masks

    def stand_on(self, image: Image.Image, shadow: complex) -> None:
        """Paint onto `image`, over a soft shadow that is offset by `shadow` pixels."""
        margin = 3  # room for the blur
        left, top, right, bottom = (int(np.floor(edge)) for edge in self.bounds())
        left, top = left - margin, top - margin
        sprite = self.paint("RGBA", right + margin - left, bottom + margin - top, complex(left, top))
        darkness = sprite.getchannel("A").filter(ImageFilter.BoxBlur(1)).point(SHADOW_OPACITY)
        image.paste((6, 10, 24), (left + round(shadow.real), top + round(shadow.imag)), darkness)
        image.paste(sprite, (left, top), sprite)
