"""The precision guarantee for one value, with the scene as the independent unit."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from slipcli.care.boundary import Counts, Floats, Mask, certifies, fewest_examples
from slipcli.care.clustering import crowding, sum_by_scene, worth, worth_if_all_right
from slipcli.care.rules import cuts

MAX_GROWTH = 50  # the most that a calibration set is imagined to grow
EVEN_SHARE = 0.4  # of the fewest scenes: labels must be spread as widely as over so many scenes of one size
ROUNDING = 1e-6


@dataclass(frozen=True)
class _Cuts:
    """What each distinct threshold keeps, from strict to loose."""

    thresholds: Floats
    kept: Counts
    error: Floats
    worth: Floats  # in independent labels
    scenes: Counts
    even_scenes: Floats
    examples: float  # the independent examples whose boundary applies

    @classmethod
    def of(cls, scores: Floats, right: Mask, scenes: Counts | None, alpha: float) -> Self:
        thresholds, kept, wrong = cuts(scores, right)
        order, last = np.argsort(-scores), kept - 1
        sums = sum_by_scene(~right[order], order if scenes is None else scenes[order])
        spread = sums.scenes[last], sums.even_scenes[last]
        examples = worth_if_all_right(sums, alpha) / crowding(sums)
        return cls(thresholds, kept, wrong / kept, worth(sums, alpha)[last], *spread, examples)

    def certified(self, alpha: float, confidence: float, growth: float = 1) -> Mask:
        """With `growth`, as if there were so many times the scenes, each like one of these."""
        fewest = fewest_examples(alpha, confidence) - ROUNDING
        is_spread = (growth * self.scenes >= fewest) & (growth * self.even_scenes >= EVEN_SHARE * fewest)
        wrong, right = growth * self.worth * self.error, growth * self.worth * (1 - self.error)
        examples = math.ceil(growth * self.examples - ROUNDING)
        return is_spread & certifies(wrong, right, examples, alpha, confidence)


def precision_threshold(
    scores: Floats, right: Mask, alpha: float, confidence: float, scenes: Counts | None = None
) -> float | None:
    """The lowest threshold at which, with this confidence, at most alpha of new labels are wrong.

    Args:
        scores: (N,) of the objects that score highest for the value: all of some scenes', or a sample of them in which
            each had the same chance, and whose size did not depend on the answers.
        right: (N,) whether each truly has the value.
        alpha: The share of wrong labels to allow.
        confidence: The chance, over calibration sets, that the promise holds.
        scenes: (N,) equal for objects of one scene. By default, each object is a scene of its own.

    Returns:
        The threshold, or None if none can be certified.
    """
    if not len(scores):
        return None
    found = _Cuts.of(scores, right, scenes, alpha)
    certified = found.certified(alpha, confidence)
    return float(found.thresholds[certified][-1]) if certified.any() else None


def precision_shortfall(
    scores: Floats, right: Mask, alpha: float, confidence: float, scenes: Counts | None = None
) -> int | None:
    """About how many more examples, in new scenes like these, would certify a threshold. None if more would not."""
    examples, fewest = len(scores), fewest_examples(alpha, confidence)
    if not examples:
        return fewest
    found = _Cuts.of(scores, right, scenes, alpha)
    is_telling = found.kept >= min(1 / alpha, examples / 2)  # the first few scores are right by luck as often as not
    if (found.error[is_telling] >= alpha).all():
        return None
    total = max(examples + 1, math.ceil(examples * fewest / found.scenes[-1]))
    while total <= MAX_GROWTH * max(examples, fewest):
        if found.certified(alpha, confidence, total / examples)[is_telling].any():
            return total - examples
        total = math.ceil(total * 1.2)
    return None
