"""Rendering aircraft as training data."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np

from slipcli.data.sample import Sample
from slipcli.data.shards.saving import check_output, save_data
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, claim, location
from slipcli.progress import track
from slipcli.structures.scene import Scene, fingerprint
from slipcli.synthetic.aircraft.pictures import render_aircraft
from slipcli.synthetic.coco import JPEG


@dataclass(frozen=True)
class Rendering:
    output: Location
    images: int


def render(output: StrPath, *, count: int = 2000, seed: int = 0, force: bool = False) -> Rendering:
    """Write synthetic aircraft, one to an image of 192 pixels, in every possible combination of wings and engines.

    Args:
        output: The shard folder to write.
        count: How many images.
        seed: The same seed gives the same images.
        force: Replace packed data there.

    Returns:
        What was written.
    """
    if count < 1:
        raise SlipError(f"{option('count', count)} would render nothing. Ask for 1 or more.")
    folder = location(output)
    with claim(folder):
        check_output(folder, [], force=force)
        samples = (_sample(seed, number) for number in track(range(1, count + 1), "Rendering", count))
        manifest = save_data(folder, samples, ["Plane"], [{"job": "render", "count": count, "seed": seed}])
    return Rendering(folder, manifest.images)


def _sample(seed: int, number: int) -> Sample:
    aircraft, stream = render_aircraft(np.random.default_rng([seed, number])), BytesIO()
    aircraft.image.save(stream, **JPEG)
    encoded, name = stream.getvalue(), f"aircraft-{seed}-{number:05}.jpg"
    return Sample(Scene(name, number, *aircraft.image.size, aircraft.objects(), fingerprint(encoded)), encoded, "jpg")
