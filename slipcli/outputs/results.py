"""What was detected in one image. Every output format is written from this."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from slipcli.raster.georeference import Georeference
from slipcli.structures.boxes import corners_of
from slipcli.structures.objects import Floats, Records


class ScoredValue(NamedTuple):
    value: str
    score: float  # of the prompt "category + value"


class Detection(NamedTuple):
    prompt: str  # as typed, or the category of a described object
    score: float
    box: list[float]  # xmin, ymin, xmax, ymax in the image's pixels
    attributes: dict[str, ScoredValue]  # by dimension, for a described object


@dataclass(frozen=True, eq=False)
class ImageDetections:
    """Columns with one row per detection. Iterate to get each as a `Detection`."""

    name: str
    width: int
    height: int
    georeference: Georeference | None
    scale: float  # what the image was resized by for the network
    from_index: bool
    boxes: Floats
    scores: Floats
    prompts: Records
    values: dict[str, Records] = field(default_factory=dict)  # by dimension; None where the category lacks it
    value_scores: dict[str, Floats] = field(default_factory=dict)
    is_oriented: bool = False

    @property
    def outlines(self) -> Floats:
        return corners_of(self.boxes)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        for row, prompt in enumerate(self.prompts):
            attributes = {
                dimension: ScoredValue(values[row], float(self.value_scores[dimension][row]))
                for dimension, values in self.values.items()
                if values[row] is not None
            }
            yield Detection(prompt, float(self.scores[row]), self.boxes[row].tolist(), attributes)
