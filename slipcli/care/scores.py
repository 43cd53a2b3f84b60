"""What a model made of objects whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slipcli.care.boundary import Counts
from slipcli.care.rules import Floats, Mask
from slipcli.care.scene_gate import ImageTraits

BOX = "ProtoTag"  # the paper's name for the category; a detector's thresholds are filed under this dimension
BACKGROUND = -1  # the truth of a detection that matches no object
HAS_NONE = -2  # the truth of an object that has none of the values, so that each is wrong


@dataclass(frozen=True, eq=False)
class Scores:
    """One dimension of one category: N objects, V values.

    For a detector the only value is the category, and the rows are its detections and the objects that it missed.
    """

    category: str
    dimension: str
    values: list[str]
    matrix: Floats  # (N, V); -inf where there is no score
    truth: Counts  # (N,) a position in `values`, BACKGROUND or HAS_NONE
    admitted: Mask  # (N,) by the gate
    scenes: Counts | None = None  # (N,) equal for objects of one scene
    images: Counts | None = None  # (N,) positions in the data set
    boxes: Floats | None = None  # (N, 4); NaN for an object that a detector missed
    embeddings: NDArray[np.float16] | None = None  # (N, D), from a teacher
    traits: Sequence[ImageTraits] = ()  # for each image of the data set, from a teacher
    annotated: Floats | None = None  # (M, 4) the true boxes, for a detector

    def count_scenes(self, rows: Mask) -> int | None:
        return None if self.scenes is None else len(np.unique(self.scenes[rows]))
