"""What a protocol asks of a data set: subsets of dimensions, their prompts, and each prompt's true objects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from slipcli.errors import SlipError
from slipcli.structures.detections import Detections
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import NONE, Dictionary
from slipcli.vocabulary.prompts import Prompt

MAX_SUBSETS = 2048

Unknown = Literal["ignore", "false-positive"]


@dataclass(frozen=True)
class Subset:
    """Some dimensions of a category, and the combinations of their values that the truth holds."""

    category: str
    dimensions: tuple[str, ...]
    prompts: list[Prompt]


@dataclass(frozen=True, eq=False)
class GroundTruth(Detections):
    """One row for each prompt and each object that it must find or may find."""

    ignore: NDArray[np.bool_]


class Truth:
    """The objects of all scenes. They must be spelled as the dictionary is."""

    def __init__(self, scenes: Sequence[Scene], dictionary: Dictionary) -> None:
        objects = Objects.concatenate([scene.objects for scene in scenes])
        self._dictionary = dictionary
        self._objects, self._outlines, self._flagged = objects, objects.outlines, objects.ignore
        self.is_oriented = bool(objects.is_slanted.any())
        self._images = np.repeat(np.arange(len(scenes)), [len(scene.objects) for scene in scenes])
        # Objects that are described alike are judged once, as one kind.
        kinds: dict[Prompt, int] = {}
        self._kind_of = np.array([kinds.setdefault(kind, len(kinds)) for kind in objects.descriptions()], np.int64)
        self._kinds = [(kind.category, dict(kind.attributes)) for kind in kinds]
        self._counted = [self._kinds[number] for number in np.unique(self._kind_of[~self._flagged])]

    def subsets(self, has_size: Callable[[int], bool]) -> list[Subset]:
        """Those of a wanted size that some object is fully labelled in. Size 0 is the bare category."""
        subsets = []
        for category, dimensions in self._dictionary.categories.items():
            labelled = [name for name in dimensions if self._prompts(category, (name,))]
            sizes = list(filter(has_size, range(len(labelled) + 1)))
            if (count := sum(math.comb(len(labelled), size) for size in sizes)) > MAX_SUBSETS:
                problem = f"The {len(labelled)} labelled dimensions of {category} make {count:,} subsets"
                raise SlipError(f"{problem}, and the limit is {MAX_SUBSETS:,}. Score the atomic protocol.")
            for chosen in (chosen for size in sizes for chosen in combinations(labelled, size)):
                if prompts := self._prompts(category, chosen):
                    subsets.append(Subset(category, chosen, prompts))
        return subsets

    def targets(self, subset: Subset, unknown: Unknown) -> GroundTruth:
        """An object that may fit a prompt, as far as its values are known, is an ignore region for it."""
        fits = np.zeros((len(subset.prompts), len(self._kinds)), np.bool_)
        is_known = np.zeros(len(self._kinds), np.bool_)
        wanted = np.array([[value for _, value in prompt.attributes] for prompt in subset.prompts], np.object_)
        for kind, (category, labels) in enumerate(self._kinds):
            if category == subset.category:
                known = [column for column, dimension in enumerate(subset.dimensions) if dimension in labels]
                fits[:, kind] = (wanted[:, known] == [labels[subset.dimensions[column]] for column in known]).all(1)
                is_known[kind] = len(known) == len(subset.dimensions)
        is_relevant = is_known[self._kind_of] | self._flagged | (unknown == "ignore")
        prompts, rows = np.nonzero(fits[:, self._kind_of] & is_relevant)
        ignore = self._flagged[rows] | ~is_known[self._kind_of[rows]]
        boxes, scores, corners = self._objects.boxes[rows], self._objects.scores[rows], self._outlines[rows]
        return GroundTruth(boxes, scores, prompts, self._images[rows], ignore, corners=corners)

    def _prompts(self, category: str, dimensions: tuple[str, ...]) -> list[Prompt]:
        values = self._dictionary.categories[category]
        present = {
            tuple((dimension, labels[dimension]) for dimension in dimensions)
            for name, labels in self._counted
            if name == category and all(labels.get(dimension, NONE) != NONE for dimension in dimensions)
        }
        ordered = sorted(present, key=lambda pairs: [values[dimension].index(value) for dimension, value in pairs])
        return [Prompt(category, attributes) for attributes in ordered]
