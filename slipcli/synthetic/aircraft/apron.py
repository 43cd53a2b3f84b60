"""The ground under one aircraft: concrete, asphalt, desert or grass, with lines, stains and clutter."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from slipcli.synthetic.aircraft.designs import pick
from slipcli.synthetic.drawing import Colour, Points, box, oval, shade

LEAST_CONTRAST = 18  # grey levels
PAVED: list[Colour] = [
    (190, 186, 176),
    (176, 178, 176),
    (200, 186, 164),
    (150, 148, 140),
    (104, 106, 108),
    (78, 82, 84),
    (112, 112, 134),
]
UNPAVED: list[Colour] = [(176, 150, 122), (134, 116, 96), (72, 90, 60), (140, 146, 106)]
LINES = [(236, 236, 230), (226, 190, 80), (214, 150, 80), (40, 40, 40)]


def paint_apron(random: Generator, side: int, unlike: float) -> Image.Image:
    """Its brightness is not quite `unlike`, the aircraft's, or nothing would be seen."""
    is_paved = random.random() < 0.8
    colour = _ground_colour(random, PAVED if is_paved else UNPAVED, unlike)
    image = Image.new("RGB", (side, side), colour)
    draw = ImageDraw.Draw(image, "RGBA")
    turn = side / 2 * np.exp(2j * np.pi * random.random())

    def fill(outline: Points, paint: Colour, opacity: float) -> None:
        """The picture reaches from -1 to 1."""
        corners = outline * turn + side * (0.5 + 0.5j)
        draw.polygon(corners.view(np.float64).tolist(), (*paint, int(255 * opacity)))

    def somewhere(outline: Points) -> Points:
        return np.asarray(outline * np.exp(2j * np.pi * random.random()) + complex(*random.uniform(-1, 1, 2)))

    if random.random() < 0.35:  # another surface begins
        fill(box(random.uniform(0, 0.9), 2, -2, 2), pick(random, PAVED + UNPAVED), random.uniform(0.4, 1))
    if is_paved and random.random() < 0.6:  # slabs
        step, opacity = random.uniform(0.09, 0.4), random.uniform(0.03, 0.2)
        for x in np.arange(-1.5, 1.5, step):
            fill(box(x, x + 0.005, -2, 2), (0, 0, 0), opacity)
            fill(box(-2, 2, x, x + 0.005), (0, 0, 0), opacity)
            y = step * random.integers(-6, 6) - 1.5 % step
            fill(box(x, x + step, y, y + step * random.integers(1, 4)), shade(colour, random.uniform(0.7, 1.3)), 0.4)
    if is_paved and random.random() < 0.4:  # tyre marks
        for y in random.normal(random.uniform(-0.5, 0.5), random.uniform(0.1, 0.7), 30):
            fill(
                box(random.uniform(-2, 0), random.uniform(0, 2), y, y + random.uniform(0, 0.04)),
                (20, 20, 26),
                random.random() / 4,
            )
    if is_paved and random.random() < 0.15:  # a runway's bars
        x, width = random.uniform(-1, 0.5), random.uniform(0.04, 0.12)
        for y in random.uniform(-1, 0) + 2 * width * np.arange(random.integers(2, 9)):
            fill(box(x, x + 0.7, y, y + width), LINES[0], 0.75)
    for _ in range(random.integers(5 if is_paved else 2)):
        arc = np.exp(1j * np.linspace(0, random.uniform(1, 6.3), 28))
        radius, width = random.uniform(0.2, 1.2), random.uniform(0.003, 0.02)
        curve = np.concatenate([arc * radius, arc[::-1] * (radius + width)])
        line = curve if random.random() < 0.3 else box(-3, 3, 0, width)
        fill(somewhere(line), pick(random, LINES), random.uniform(0.25, 0.9))
    for _ in range(random.integers(8)):  # stains
        fill(somewhere(oval(0, *random.uniform(0.01, 0.14, 2))), (30, 26, 22), random.uniform(0.03, 0.25))
    for _ in range(random.integers(9) if random.random() < 0.4 else 0):  # carts and crates
        cart = somewhere(box(0, random.uniform(0.03, 0.16), 0, random.uniform(0.02, 0.06)))
        fill(cart + 0.02, (10, 10, 16), 0.6)
        fill(cart, shade(pick(random, LINES + PAVED), random.uniform(0.7, 1.1)), 1)
    return image


def _ground_colour(random: Generator, colours: list[Colour], unlike: float) -> Colour:
    while True:
        colour = shade(pick(random, colours), random.uniform(0.7, 1.25))
        if abs(np.mean(colour) - unlike) > LEAST_CONTRAST:
            return colour


def mottle(random: Generator, side: int, strength: float) -> NDArray[np.float32]:
    """(side, side, 1): gains around 1, which vary at several scales."""
    gains = np.ones((side, side), np.float32)
    for cells in 5, 18, 64:
        noise = random.standard_normal((cells, cells), np.float32) * np.float32(strength * random.random())
        gains += np.asarray(Image.fromarray(noise).resize((side, side), Image.Resampling.BILINEAR))
    return gains[..., None]
