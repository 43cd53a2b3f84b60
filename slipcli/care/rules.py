"""Which value an object gets under each guarantee, and the paper's threshold."""

import math
import sys
from fractions import Fraction
from typing import Literal

import numpy as np

from slipcli.care.boundary import Counts, Floats, Mask

Guarantee = Literal["precision", "coverage"]

COVERAGE_EXAMPLES = 10  # with fewer, the paper uses a fixed threshold, which guarantees nothing
FALLBACK_THRESHOLD = 0.2


def cuts(scores: Floats, right: Mask) -> tuple[Floats, Counts, Counts]:
    """Every distinct threshold from strict to loose, with the labels that it keeps and the wrong ones among them."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))  # tied scores are all in or all out
    return scores[order][ends], ends + 1, np.cumsum((~right[order]).astype(np.int64))[ends]


def coverage_threshold(true_scores: Floats, alpha: float) -> float | None:
    """The ceil((n + 1)(1 - alpha))-th largest score of the objects that truly have a value.

    An object that got no score at all has -inf. If the rank falls on such a one, no threshold reaches the level.
    """
    if len(true_scores) < COVERAGE_EXAMPLES:
        return FALLBACK_THRESHOLD
    rank = math.ceil((len(true_scores) + 1) * (1 - Fraction(str(alpha))))
    if rank <= len(true_scores):
        threshold = float(np.sort(true_scores)[-rank])
        return threshold if math.isfinite(threshold) else None
    # Too few examples for this alpha: only a threshold that everything passes is sure to cover.
    if not np.isfinite(true_scores).all():
        return None
    return 0.0 if ((true_scores >= 0) & (true_scores <= 1)).all() else -sys.float_info.max


def candidates(scores: Floats, thresholds: Floats, guarantee: Guarantee) -> Mask:
    """(N, V): where an object gets a value if the score reaches its threshold. A null threshold is +inf."""
    rivals = scores >= thresholds if guarantee == "coverage" else scores == scores.max(axis=1, keepdims=True)
    is_unrivalled = rivals.sum(axis=1, keepdims=True) == rivals
    return np.asarray(is_unrivalled & np.isfinite(scores))


def choose(scores: Floats, thresholds: Floats, guarantee: Guarantee) -> Counts:
    """(N,): the value that each object gets, or -1."""
    chosen = candidates(scores, thresholds, guarantee) & (scores >= thresholds)
    return np.where(chosen.any(axis=1), chosen.argmax(axis=1), -1)
