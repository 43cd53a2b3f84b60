"""How many right labels excuse how many wrong ones. docs/guarantees.md has the proof.

A boundary is a short list of corners, such as "26 right with none wrong, or 40 right with at most one wrong".
It is placed so that a sequence of labels, each wrong with probability alpha, ever reaches a corner with
probability at most 1 - confidence. That one event covers every threshold at once.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrin, gammaln

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_CORNERS = 200
FEW_CORNERS = 15
BISECTIONS = 14
NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class Boundary:
    wrong: Counts  # rising
    right: Counts  # the fewest right labels that excuse that many wrong ones; never falling

    def reached(self, wrong: Counts, right: Counts) -> Mask:
        needed = np.append(self.right, np.iinfo(np.int64).max)
        return np.asarray(right >= needed[np.searchsorted(self.wrong, wrong)])

    def chance(self, alpha: float) -> float:
        """That labels, each wrong with probability alpha, ever reach a corner. Exact but for trimmed tails."""
        alive, fewest, seen = np.ones(1), 0, 0  # alive[i]: no corner reached so far, and fewest + i labels wrong
        for wrong, total in zip(self.wrong.tolist(), (self.wrong + self.right).tolist(), strict=True):
            step, skipped = _trimmed(_binomial(total - seen, alpha))
            absorbed = max(wrong + 1 - fewest - skipped, 0)
            alive, dropped = _trimmed(np.convolve(alive, step)[absorbed:])
            fewest, seen = fewest + skipped + absorbed + dropped, total
        return float(1 - alive.sum())  # what was trimmed counts as reached, which errs on the safe side


def fewest_examples(alpha: float, confidence: float) -> int:
    """That can certify anything, when none of them is wrong."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - alpha) - 1e-9)


def certifies(wrong: Floats, right: Floats, examples: int, alpha: float, confidence: float) -> Mask:
    """Whether counts reach the boundary for so many examples. Between whole numbers, it is a straight line."""
    boundary = boundary_for(examples, alpha, confidence)
    if not len(boundary.wrong):
        return np.zeros(len(wrong), np.bool_)
    last = int(boundary.wrong[-1])
    needed = boundary.right[np.searchsorted(boundary.wrong, np.arange(last + 1))]
    # One more wrong label takes more examples than there are, and at least what a single binomial test asks.
    beyond = max(examples - last, math.ceil(bdtrin(last + 1, 1 - confidence, alpha)) - last - 1)
    line = np.interp(wrong.round(6), np.arange(last + 2), np.append(needed, beyond), right=np.inf)
    return np.asarray(right.round(6) >= line)


@lru_cache(maxsize=1024)
def boundary_for(examples: int, alpha: float, confidence: float) -> Boundary:
    """The boundary for so many examples. It depends on neither their scores nor their labels."""
    budget = 1 - confidence
    excusable = int((bdtr(np.arange(int(alpha * examples) + 1), examples, alpha) <= budget).sum())
    wrong = np.unique(np.rint(np.linspace(0, 1, MAX_CORNERS) ** 1.5 * (excusable - 1))).astype(np.int64)
    best = Boundary(wrong[:0], wrong[:0])
    if not excusable:
        return best
    # Later corners keep more labels, so they get more of the budget. The square root did best in simulation.
    weights = np.sqrt(wrong + 1.0)

    def at(scale: float) -> Boundary:
        levels = budget * np.minimum(scale * weights, 1)
        totals = np.ceil(bdtrin(wrong, levels, alpha)).astype(np.int64)
        right = np.maximum.accumulate(totals - wrong)
        return Boundary(wrong[wrong + right <= examples], right[wrong + right <= examples])

    low, high, scale = 1 / weights.sum() / 2, 1.0, 1.0
    for _ in range(BISECTIONS):
        if (boundary := at(scale)).chance(alpha) <= budget:
            best, low = boundary, scale
        else:
            high = scale
        if low == high:
            break
        scale = (low * high) ** 0.5
    return _loosened(best, alpha, budget) if len(best.wrong) <= FEW_CORNERS else best


def _loosened(boundary: Boundary, alpha: float, budget: float) -> Boundary:
    """With few corners, whole numbers leave some of the budget over. Spend it, on the last corner first."""
    for corner in reversed(range(len(boundary.wrong))):
        while boundary.right[corner] > (boundary.right[corner - 1] if corner else 1):
            looser = Boundary(boundary.wrong, boundary.right - (boundary.wrong == boundary.wrong[corner]))
            if looser.chance(alpha) > budget:
                break
            boundary = looser
    return boundary


def _binomial(trials: int, chance: float) -> Floats:
    hits = np.arange(trials + 1)
    ways = gammaln(trials + 1) - gammaln(hits + 1) - gammaln(trials - hits + 1)
    return np.asarray(np.exp(ways + hits * np.log(chance) + (trials - hits) * np.log1p(-chance)))


def _trimmed(masses: Floats) -> tuple[Floats, int]:
    """Without its negligible tails, and how many entries went from the front."""
    kept = np.flatnonzero(masses > NEGLIGIBLE)
    return (masses[kept[0] : kept[-1] + 1], int(kept[0])) if len(kept) else (np.zeros(1), 0)
