"""What `explain` returns."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slipcli.explaining.picture import draw_explanation
from slipcli.outputs.results import ScoredValue
from slipcli.raster.base import Pixels
from slipcli.structures.boxes import Floats


class Evidence(NamedTuple):
    """For one value of one object."""

    value: str
    score: float
    rivals: list[ScoredValue]  # the dimension's other values, best first
    heat: NDArray[np.float32]  # (H, W), in logits: positive where a pixel speaks for the value, negative where against


class ExplainedObject(NamedTuple):
    box: list[float]  # xmin, ymin, xmax, ymax in the image's pixels
    score: float | None  # as `detect` gives it; None for a box that was given
    pixels: Pixels  # (H, W, 3): what the model saw of it
    outline: Floats  # (4, 2): the corners of its box, in those pixels
    evidence: dict[str, Evidence]  # by dimension


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The objects of one image, each with a heat map for each value. Iterate to get them. A notebook draws it.

    Attributes:
        image: The image's name.
        prompt: As the dictionary spells it.
        objects: Best first, or in the order of the boxes that were given.
        found: How many objects answered the prompt, which may be more than were explained.
    """

    image: str
    prompt: str
    objects: list[ExplainedObject]
    found: int

    def __len__(self) -> int:
        return len(self.objects)

    def __iter__(self) -> Iterator[ExplainedObject]:
        return iter(self.objects)

    def __repr__(self) -> str:
        return f"Explanation({self.image!r}, {self.prompt!r}, {len(self)} of {self.found} objects)"

    def plot(self) -> Image.Image:
        """A row for each object, and a column for each value."""
        return draw_explanation(self)

    def _repr_png_(self) -> bytes:
        self.plot().save(file := io.BytesIO(), "PNG")
        return file.getvalue()
