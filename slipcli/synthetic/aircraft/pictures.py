"""Pictures of one aircraft each, as a satellite sees them, and data sets of those."""

from io import BytesIO
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageStat

from slipcli.errors import SlipError, option
from slipcli.structures.objects import Objects
from slipcli.synthetic.aircraft.airframe import build_aircraft
from slipcli.synthetic.aircraft.apron import mottle, paint_apron
from slipcli.synthetic.aircraft.designs import Design, choose_design
from slipcli.synthetic.aircraft.solids import Solid
from slipcli.synthetic.drawing import PARTS, Points
from slipcli.synthetic.scenes import Allowed
from slipcli.vocabulary.prompts import Prompt

SIDE = 192
FINE = 2 * SIDE  # polygons are painted at this size, then averaged
TRIES = 20_000


class Aircraft(NamedTuple):
    image: Image.Image
    description: Prompt
    box: list[float]  # left, top, right, bottom
    masks: dict[str, NDArray[np.bool_]]  # (192, 192): where engines, wings, fuselage and tail show

    def objects(self) -> Objects:
        record = {"box": self.box, "category": "Plane", "attributes": dict(self.description.attributes)}
        return Objects.from_records([record])


def render_aircraft(random: Generator, *, allowed: Allowed | None = None) -> Aircraft:
    """One aircraft. With `allowed`, it is one whose description that accepts."""
    design = _allowed_design(random, allowed)
    skin, parts, shadow = _paint(random, build_aircraft(random, design))
    cover = parts.point([0] + [255] * 255)
    ground = paint_apron(random, FINE, unlike=float(np.mean(ImageStat.Stat(skin, cover).mean)))
    darkness = random.triangular(0.3, 0.85, 0.95) if random.random() < 0.8 else 0
    ground.paste((8, 10, 20), mask=shadow.point([round(level * darkness) for level in range(256)]))
    ground.paste(skin, mask=cover)
    roughness = 1 - 0.6 * np.asarray(cover.reduce(2), np.float32)[..., None] / 255  # paint is smoother than ground
    pixels = np.asarray(ground.reduce(2)) * (1 + (mottle(random, SIDE, 0.06) - 1) * roughness)
    numbers = np.asarray(parts)[::2, ::2]
    masks = {part: numbers == number for number, part in enumerate(PARTS, 1)}
    box = [edge / 2 for edge in cover.getbbox() or ()]
    return Aircraft(_photograph(random, pixels), design.description(), box, masks)


def _allowed_design(random: Generator, allowed: Allowed | None) -> Design:
    for _ in range(TRIES):
        design = choose_design(random)
        if allowed is None or allowed(design.description()):
            return design
    raise SlipError(f"{option('allowed')} refused {TRIES:,} aircraft in a row. Let it accept more descriptions.")


def _paint(random: Generator, solid: Solid) -> tuple[Image.Image, Image.Image, Image.Image]:
    """At any heading, and seen a little from the side: its colours, the numbers of its parts, and its shadow."""
    heading = np.exp(2j * np.pi * random.random())
    lean = complex(*random.normal(0, 0.09, 2))
    points = heading * np.concatenate([face.outline + lean * face.heights for face in solid.faces if face.part])
    low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
    extent = high - low
    scale = FINE * random.triangular(0.42, 0.85, 0.98) / max(extent.real, extent.imag)
    room = FINE * (1 + 1j) - scale * extent
    origin = complex(room.real * random.uniform(0.25, 0.75), room.imag * random.uniform(0.25, 0.75)) - scale * low

    def placed(outline: Points) -> list[float]:
        return list((outline * (heading * scale) + origin).view(np.float64).tolist())

    skin, parts, shadow = (Image.new(mode, (FINE, FINE)) for mode in ("RGB", "L", "L"))
    on_skin, on_parts, on_shadow = ImageDraw.Draw(skin, "RGBA"), ImageDraw.Draw(parts), ImageDraw.Draw(shadow)
    for face in solid.faces:
        outline = placed(face.outline + lean * face.heights)
        on_skin.polygon(outline, face.colour)
        if face.part:
            on_parts.polygon(outline, PARTS.index(face.part) + 1)
            on_shadow.polygon(placed(face.outline + solid.sun * face.heights), 255)
    return skin, parts, shadow


def _photograph(random: Generator, pixels: NDArray[np.floating]) -> Image.Image:
    """Exposure, haze, a sensor that may be coarser than the picture, its noise, sharpening and JPEG."""
    haze = random.uniform(0, 0.3) * random.random()
    gains = (random.uniform(0.85, 1.2) * random.uniform(0.96, 1.04, 3) * (1 - haze)).astype(np.float32)
    grain = random.standard_normal((SIDE, SIDE, 1), np.float32) * random.uniform(0, 6)
    image = Image.fromarray((pixels * gains + (grain + 190 * haze)).clip(0, 255).astype(np.uint8))
    sensor = int(random.triangular(56, 170, SIDE))
    image = image.resize((sensor, sensor), Image.Resampling.BILINEAR)
    if random.random() < 0.6:
        image = image.filter(ImageFilter.UnsharpMask(random.uniform(0.7, 1.8), int(random.integers(30, 170)), 0))
    stored = BytesIO()
    image.save(stored, "JPEG", quality=int(random.integers(55, 96)))
    return Image.open(stored).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
