"""Whole scenes, and data sets of them."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from slipcli.structures.objects import Objects
from slipcli.synthetic import planes, ships, vehicles
from slipcli.synthetic.coco import write_coco
from slipcli.synthetic.drawing import Sketch
from slipcli.synthetic.ground import paint_ground
from slipcli.synthetic.layout import TILE, GroundPlan
from slipcli.vocabulary.prompts import Prompt

MOORED = 0.85  # how often a ship tries to lie alongside the one before

Allowed = Callable[[Prompt], bool]


class Category(NamedTuple):
    kinds: Mapping[Prompt, int]
    sketch: Callable[[np.random.Generator, Mapping[str, str]], Sketch]
    surfaces: set[str]
    per_tile: float  # how many are tried; some find no room
    height: float  # as the length of its shadow in pixels


CATEGORIES = {
    "Plane": Category(planes.KINDS, planes.sketch_plane, {"apron"}, 4, 3.5),
    "Ship": Category(ships.KINDS, ships.sketch_ship, {"water"}, 2.4, 2.5),
    "Vehicle": Category(vehicles.KINDS, vehicles.sketch_vehicle, {"road", "lot"}, 3, 1.8),
}


def render_scene(
    random: np.random.Generator, size: int = TILE, *, allowed: Allowed | None = None, with_corners: bool = False
) -> tuple[Image.Image, Objects]:
    """A square scene and its objects. With `allowed`, only objects whose description it accepts are drawn."""
    return sketch_scene(random, size, allowed=allowed, with_corners=with_corners)[:2]


def sketch_scene(
    random: np.random.Generator, size: int = TILE, *, allowed: Allowed | None = None, with_corners: bool = False
) -> tuple[Image.Image, Objects, list[Sketch]]:
    """`render_scene`, and each object's sketch, which knows where a plane's parts are."""
    layout = GroundPlan(random, size)
    shadow = random.uniform(0.7, 1.3) * np.exp(2j * np.pi * random.random())
    image = paint_ground(random, layout, 2.5 * shadow)
    records: list[dict[str, Any]] = []
    sketches = []
    for name, category in CATEGORIES.items():
        count = int(category.per_tile * (size / TILE) ** 2 + random.random())
        moors = with_corners and name == "Ship"  # upright boxes could not tell such neighbours apart
        row: list[Sketch] = []
        for attributes in _choose_attributes(random, category.kinds, count * (2 if moors else 1), allowed):
            drawn = category.sketch(random, attributes)
            alongside = layout.moor(random, drawn, row) if moors and row and random.random() < MOORED else None
            if placed := alongside or layout.place(random, drawn, category.surfaces):
                row = [*row, placed] if alongside else [placed]
                sketch = layout.to_image(placed)
                sketch.stand_on(image, category.height * shadow)
                sketches.append(sketch)
                records.append({"box": np.round(sketch.bounds(), 1), "category": name, "attributes": attributes})
                if with_corners:
                    records[-1]["corners"] = sketch.corners().round(2)
    return _light(image, random), Objects.from_records(records), sketches


def write_scenes(
    path: str | Path,
    count: int,
    *,
    seed: int,
    size: int = TILE,
    with_attributes: bool = True,
    with_corners: bool = False,
    allowed: Allowed | None = None,
) -> None:
    """Write a COCO file of `count` scenes, with their JPEGs in `images/` beside it."""
    render = partial(render_scene, size=size, allowed=allowed, with_corners=with_corners)
    write_coco(Path(path), render, count, seed, CATEGORIES, with_attributes=with_attributes)


def _choose_attributes(
    random: np.random.Generator, kinds: Mapping[Prompt, int], count: int, allowed: Allowed | None
) -> list[dict[str, str]]:
    pool = [kind for kind, weight in kinds.items() if allowed is None or allowed(kind) for _ in range(weight)]
    return [dict(pool[index].attributes) for index in random.integers(len(pool), size=count)] if pool else []


def _light(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Vary the exposure, the warmth of the light and the haze."""
    gains = random.uniform(0.92, 1.1) * (1 + random.uniform(-0.04, 0.05) * np.array([[1], [0], [-1]]))
    haze = random.uniform(0, 0.08)
    levels = np.arange(256) * gains * (1 - haze) + 200 * haze
    return image.point(levels.clip(0, 255).astype(int).ravel().tolist())
