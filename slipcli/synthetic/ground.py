"""The ground: textured surfaces, their markings, and scenery that is not to be detected."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slipcli.synthetic.drawing import Colour, Sketch, box, oval, pick_colour, shade
from slipcli.synthetic.layout import GroundPlan, Strip

TEXTURE_SIZE = 512
ROOFS: list[Colour] = [(178, 104, 80), (190, 186, 176), (112, 128, 144), (150, 96, 78)]
LEAVES: list[Colour] = [(48, 88, 46), (62, 100, 46), (42, 80, 54)]
ROAD_PAINT, TAXI_PAINT = (206, 206, 198), (214, 184, 84)


def paint_ground(random: np.random.Generator, layout: GroundPlan, shadow: complex) -> Image.Image:
    flat = Sketch()
    for strip in layout.strips:
        add_markings, colours, _ = SURFACES[strip.surface]
        colour = pick_colour(random, colours)
        flat.add(box(-layout.reach, layout.reach, strip.near, strip.far), colour)
        add_markings(flat, random, strip, layout.reach, colour)
    image = _roughen(layout.to_image(flat).paint("RGB", layout.size, layout.size), random, layout)
    for strip in layout.strips:
        if strip.surface == "grass":
            layout.to_image(_sketch_scenery(random, strip, layout.reach)).stand_on(image, shadow)
    return image


def _spaced(random: np.random.Generator, start: float, stop: float, step: float) -> list[float]:
    return list(np.arange(start - step * random.random(), stop, step).tolist())


def _add_shallows(flat: Sketch, random: np.random.Generator, strip: Strip, reach: float, colour: Colour) -> None:
    spacing = random.uniform(2, 4)
    for step in range(12):
        shallow = (colour[0] + step, colour[1] + 2 * step, colour[2] + step)
        flat.add(box(-reach, reach, strip.far - spacing * (12 - step), strip.far), shallow)
    flat.add(box(-reach, reach, strip.far - 1.5, strip.far), shade(colour, 0.6))


def _add_bollards(flat: Sketch, random: np.random.Generator, strip: Strip, reach: float, colour: Colour) -> None:
    for x in _spaced(random, -reach, reach, 22):
        flat.add(box(x, x + 1.5, strip.near + 1.5, strip.near + 3), shade(colour, 0.45))


def _add_lanes(flat: Sketch, random: np.random.Generator, strip: Strip, reach: float, colour: Colour) -> None:
    middle = (strip.near + strip.far) / 2
    for y in middle - 13, middle - 6, middle + 6, middle + 13:
        flat.add(box(-reach, reach, y - 1.3, y + 1.3), shade(colour, 0.93))
    for y in strip.near + 1.5, strip.far - 1.5:
        flat.add(box(-reach, reach, y - 0.2, y + 0.2), ROAD_PAINT)
    for x in _spaced(random, -reach, reach, 20):
        flat.add(box(x, x + 9, middle - 0.3, middle + 0.3), ROAD_PAINT)


def _add_bays(flat: Sketch, random: np.random.Generator, strip: Strip, reach: float, colour: Colour) -> None:
    for x in _spaced(random, -reach, reach, 17):
        for y in strip.near + 1, strip.far - 17:
            flat.add(box(x, x + 0.3, y, y + 16), shade(colour, 1.5))


def _add_mowing(flat: Sketch, random: np.random.Generator, strip: Strip, reach: float, colour: Colour) -> None:
    for x in _spaced(random, -reach, reach, 28):
        flat.add(box(x, x + 14, strip.near, strip.far), shade(colour, 1.05))


def _add_stands(flat: Sketch, random: np.random.Generator, strip: Strip, reach: float, colour: Colour) -> None:
    slab = 36
    flat.add(box(-reach, reach, strip.near, strip.far), shade(colour, 0.92))
    for x in _spaced(random, -reach, reach, slab):
        for y in np.arange(strip.near, strip.far, slab).tolist():
            flat.add(box(x, x + slab - 1, y, y + slab - 1), shade(colour, random.uniform(0.975, 1.025)))
    flat.add(box(-reach, reach, strip.near + 3, strip.near + 3.4), ROAD_PAINT)
    bend = np.exp(0.5j * np.pi * np.linspace(0, 1, 7))
    lead_in = np.array([20.3 - 60j, *(20.3 * bend), *(19.7 * bend[::-1]), 19.7 - 60j]) - 20j
    for y in np.arange(strip.near + random.uniform(92, 108), strip.far, 150).tolist():
        flat.add(box(-reach, reach, y - 0.4, y + 0.4), TAXI_PAINT)
        for x in _spaced(random, -reach, reach, 90):
            flat.add(lead_in + complex(x, y), TAXI_PAINT)
            flat.add(box(x + 13, x + 27, y - 80.4, y - 79.6), TAXI_PAINT)


SURFACES = {  # markings, colours, and the texture's strength in red, green and blue for blotches, ripples and grain
    "water": (_add_shallows, [(26, 72, 104), (28, 82, 102), (32, 68, 98)], [(1, 3, 3), (3, 3.5, 3.5), (1, 1, 1)]),
    "quay": (_add_bollards, [(182, 174, 158)], [(5, 5, 5), (2, 2, 2), (4, 4, 4)]),
    "road": (_add_lanes, [(84, 86, 90), (92, 91, 90)], [(3, 3, 3), (0, 0, 0), (2, 2, 2)]),
    "lot": (_add_bays, [(108, 108, 110)], [(4, 4, 4), (0, 0, 0), (2, 2, 2)]),
    "grass": (_add_mowing, [(96, 124, 68), (114, 128, 74)], [(9, 6, 4), (3, 3, 2), (4, 5, 3)]),
    "apron": (_add_stands, [(158, 160, 162), (164, 162, 156)], [(4, 4, 4), (0.7, 0.7, 0.7), (2, 2, 2)]),
}


@cache
def _textures() -> NDArray[np.int16]:
    """(surfaces, y, x, RGB) offsets that tile without a seam. They are made once, and each scene takes a window."""
    y, x = np.fft.fftfreq(TEXTURE_SIZE)[:, None], np.fft.rfftfreq(TEXTURE_SIZE)
    blotches = 1 / (np.hypot(x, y) + 0.008) ** 1.6
    ripples = np.exp(-((x / 0.09) ** 2) - ((np.abs(y - x / 2) - 0.14) / 0.12) ** 2)
    white = np.fft.rfft2(np.random.default_rng(0).normal(size=(3, TEXTURE_SIZE, TEXTURE_SIZE)))
    noise = np.fft.irfft2(white * np.array([blotches, ripples, np.ones_like(ripples)]))
    noise /= noise.std(axis=(1, 2), keepdims=True)
    textures = [noise.transpose(1, 2, 0) @ np.array(strengths) for *_, strengths in SURFACES.values()]
    return np.array(textures).round().astype(np.int16)


def _roughen(image: Image.Image, random: np.random.Generator, layout: GroundPlan) -> Image.Image:
    pixels = np.arange(layout.size)
    centred = (pixels + 0.5 - layout.size / 2).astype(np.float32)
    inland = centred[:, None] * layout.turn.real - centred * layout.turn.imag
    strips = np.searchsorted([strip.near for strip in layout.strips[1:]], inland)
    surfaces = np.array([list(SURFACES).index(strip.surface) for strip in layout.strips])[strips]
    y, x = (pixels + random.integers(TEXTURE_SIZE, size=(2, 1))) % TEXTURE_SIZE
    texture = _textures().reshape(-1, 3).take((surfaces * TEXTURE_SIZE + y[:, None]) * TEXTURE_SIZE + x, axis=0)
    return Image.fromarray((np.asarray(image) + texture).clip(0, 255).astype(np.uint8))


def _sketch_scenery(random: np.random.Generator, strip: Strip, reach: float) -> Sketch:
    scenery = Sketch()
    x = -reach
    while x < reach:
        if random.random() < 0.2:
            length, half_width = random.uniform(16, 34), (strip.far - strip.near) * random.uniform(0.25, 0.36)
            roof, ridge = pick_colour(random, ROOFS), (strip.near + strip.far) / 2
            scenery.add(box(x, x + length, ridge - half_width, ridge + half_width), shade(roof, 0.76))
            scenery.add(box(x, x + length, ridge - half_width, ridge), roof)
        else:
            length = random.uniform(9, 15)
            centre = complex(x + length / 2, random.uniform(strip.near + length / 2, strip.far - length / 2))
            leaves = pick_colour(random, LEAVES)
            for radius, light in (0.5, 0.8), (0.36, 1.05), (0.18, 1.3):
                crown = oval(0, radius, radius)
                crown *= length * random.uniform(0.8, 1.1, len(crown))
                scenery.add(centre + crown, shade(leaves, light))
        x += length + random.exponential(7)
    return scenery
