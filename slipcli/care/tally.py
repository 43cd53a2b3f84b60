"""How many labels thresholds keep on objects whose truth is known, and how many of those are wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from slipcli.care.boundary import Counts, Mask
from slipcli.care.rules import candidates, choose
from slipcli.care.scores import HAS_NONE, Scores
from slipcli.care.thresholds import Thresholds

Interval = tuple[float, float]

LEVEL = 0.95


@dataclass(frozen=True)
class ValueTally:
    category: str
    dimension: str
    value: str
    threshold: float | None
    candidates: int  # objects that get this value if they pass the threshold and the gate
    gated: int
    kept: int
    wrong: int
    scenes: int | None  # that the kept labels lie in
    share_kept: float | None  # kept / candidates
    share_kept_interval: Interval | None
    error: float | None  # wrong / kept
    error_interval: Interval | None
    objects: int  # that truly have this value
    coverage: float | None  # of those that the gate admits, the share whose score for it passes

    @property
    def is_seen(self) -> bool:
        return bool(self.candidates or self.objects)


@dataclass(frozen=True)
class Tally:
    kept: float  # labels written over pairs; for a detector, the share of objects that got a box
    error: float | None  # wrong over written
    error_interval: Interval | None
    pairs: int  # of an object and a dimension in which its true value is known
    gated: int  # of the pairs
    nones: int  # further pairs whose truth is none of the values: no label is right, so none is missed
    written: int
    wrong: int
    rows: list[ValueTally]


def tally(tables: Sequence[Scores], thresholds: Thresholds) -> Tally:
    rows, mistakes, scenes = [], [], []
    pairs = gated = nones = labelled = 0
    for table in tables:
        limits = thresholds.limits(table.category, table.dimension, table.values)
        chosen = np.where(table.admitted, choose(table.matrix, limits, thresholds.guarantee), -1)
        offered = candidates(table.matrix, limits, thresholds.guarantee)
        rows += [
            _value_tally(table, column, float(limit), offered[:, column], chosen == column)
            for column, limit in enumerate(limits)
        ]
        is_object, is_written = table.truth >= 0, chosen >= 0
        pairs += int(is_object.sum())
        gated += int((is_object & ~table.admitted).sum())
        nones += int((table.truth == HAS_NONE).sum())
        labelled += int((is_object & is_written).sum())
        mistakes.append((chosen != table.truth)[is_written])
        if table.scenes is not None:
            scenes.append(table.scenes[is_written])
    wrong = np.concatenate(mistakes)
    bounds = interval(wrong, np.concatenate(scenes) if scenes else None)
    kept = labelled / max(pairs, 1)
    return Tally(kept, _share(wrong), bounds, pairs, gated, nones, len(wrong), int(wrong.sum()), rows)


def _value_tally(table: Scores, column: int, limit: float, offered: Mask, kept: Mask) -> ValueTally:
    has_value = table.truth == column
    return ValueTally(
        category=table.category,
        dimension=table.dimension,
        value=table.values[column],
        threshold=None if limit == np.inf else limit,
        candidates=int(offered.sum()),
        gated=int((offered & ~table.admitted).sum()),
        kept=int(kept.sum()),
        wrong=int((kept & ~has_value).sum()),
        scenes=table.count_scenes(kept),
        share_kept=_share(kept[offered]),
        share_kept_interval=interval(kept[offered], None if table.scenes is None else table.scenes[offered]),
        error=_share(~has_value[kept]),
        error_interval=interval(~has_value[kept], None if table.scenes is None else table.scenes[kept]),
        objects=int(has_value.sum()),
        coverage=_share(table.matrix[has_value & table.admitted, column] >= limit),
    )


def _share(hits: Mask) -> float | None:
    return float(hits.mean()) if len(hits) else None


def interval(hits: Mask, scenes: Counts | None = None) -> Interval | None:
    """Clopper and Pearson's interval for the share of hits, on fewer trials where hits cluster in scenes."""
    if not len(hits):
        return None
    share, trials = float(hits.mean()), float(len(hits))
    if scenes is not None and 0 < share < 1:
        surplus = np.bincount(np.unique(scenes, return_inverse=True)[1], hits - share)
        variance = (surplus**2).sum() * len(surplus) / max(len(surplus) - 1, 1)
        trials /= max(variance / (trials * share * (1 - share)), 1)
    tail, successes, failures = (1 - LEVEL) / 2, share * trials, (1 - share) * trials
    low = betaincinv(successes, failures + 1, tail) if share > 0 else 0
    high = betaincinv(successes + 1, failures, 1 - tail) if share < 1 else 1
    return float(low), float(high)
