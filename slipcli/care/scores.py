"""What a model made of objects whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slipcli.care.boundary import Counts, Floats, Mask
from slipcli.care.scene_gate import ImageTraits
from slipcli.structures.instances import Instances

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
    objects: Instances | None = None  # (N,) with a box of NaN for an object that a detector missed
    embeddings: NDArray[np.float16] | None = None  # (N, D), from a teacher
    traits: Sequence[ImageTraits] = ()  # for each image of the data set
    annotated: Instances | None = None  # the true boxes, for a detector
    untaught: frozenset[str] = frozenset()  # values that the model never saw in training
    rounds: Counts | None = None  # (V,) where examples were drawn in rounds: how many share each value's confidence

    def count_scenes(self, rows: Mask) -> int | None:
        return None if self.scenes is None else len(np.unique(self.scenes[rows]))
