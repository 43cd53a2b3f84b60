"""What the report draws for one value. Points are shares of a chart's width and height."""

from dataclasses import dataclass

import numpy as np

from slipcli.care.boundary import Counts, Floats, Mask
from slipcli.care.rules import cuts

Point = tuple[float, float]

CURVE_POINTS = 200
BINS = 10
CROPS = 6


@dataclass(frozen=True)
class ErrorCurve:
    points: list[Point]  # share kept and error, from the strictest threshold to the loosest
    top: float  # the error at the chart's upper edge


@dataclass(frozen=True)
class Reliability:
    bins: list[tuple[float, float, int]]  # mean score, share that has the value, objects
    low: float  # the scores at the chart's edges
    high: float


def error_curve(scores: Floats, right: Mask, candidates: int, alpha: float) -> ErrorCurve:
    _, kept, wrong = cuts(scores, right)
    errors = wrong / kept
    steady = errors[kept >= min(5, len(scores))]  # one early mistake must not flatten the rest
    top = min(float(np.ceil(10 * max(2 * alpha, steady.max(initial=0))) / 10), 1)
    shown = np.unique(np.linspace(0, len(kept) - 1, min(len(kept), CURVE_POINTS)).round().astype(np.int64))
    return ErrorCurve([(kept[cut] / candidates, min(errors[cut] / top, 1)) for cut in shown], top)


def reliability(scores: Floats, right: Mask) -> Reliability:
    """Scores outside 0 to 1 are not probabilities, and get an axis of their own."""
    low, high = float(scores.min(initial=0)), float(scores.max(initial=1))
    positions = (scores / 2 - low / 2) / (high / 2 - low / 2)
    bins = np.minimum((positions * BINS).astype(np.int64), BINS - 1)
    filled = (bins == number for number in np.unique(bins))
    return Reliability([(positions[rows].mean(), right[rows].mean(), int(rows.sum())) for rows in filled], low, high)


def around(scores: Floats, threshold: float | None) -> tuple[Counts, Counts]:
    """The positions of the scores just above and just below a threshold, each from high to low."""
    order = np.argsort(-scores, kind="stable")
    passing = 0 if threshold is None else int((scores >= threshold).sum())
    return order[max(passing - CROPS, 0) : passing], order[passing : passing + CROPS]
