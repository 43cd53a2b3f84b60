"""Calibrating on a few random draws among each value's candidates. docs/review.md says why that is valid.

Which objects are drawn follows from the teacher's top values and from hashes of names, never from an answer. The
review page asks about them, and calibration draws them again and looks the answers up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from slipcli.care.boundary import Counts, Floats, Mask, fewest_examples
from slipcli.care.precision import precision_threshold
from slipcli.care.rules import candidates
from slipcli.care.scores import Scores

UNASKED = -3  # the truth of an object that has no answer yet, or only one that was not drawn
UNDECIDED = -4  # of a draw that the person could not tell; like an annotation's unknown, it is left out

MAX_ROUNDS = 3  # each has twice the draws of the last
HEADROOM = 2.0  # the first round has so many times the draws that would do if all were right
STRETCH = 4  # the last round grows by up to this factor, to have as many draws as there are scenes
SEARCH_STEP = 1.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Scores):
    """All objects that could be drawn in one dimension, with the annotated ones."""

    is_annotated: Mask  # (N,) these need no drawing
    scene_lots: Floats  # (N,) from `lots`, equal within a scene
    object_lots: Floats  # (N,)


def lots(names: Sequence[str]) -> Floats:
    """A number from 0 to 1 for each name, as if at random, which is the same wherever the data is copied to."""
    return np.array([xxh3_64_intdigest(name.encode(errors="replace")) for name in names], np.uint64) / 2.0**64


def object_lots(fingerprints: Sequence[str], ids: Sequence[int]) -> Floats:
    return lots([f"{fingerprint} {number}" for fingerprint, number in zip(fingerprints, ids, strict=True)])


def can_be_examples(scenes: Counts, is_annotated: Mask) -> Mask:
    """Annotators chose what to leave unknown, so a scene that they worked on is not drawn from."""
    return np.asarray(is_annotated | ~np.isin(scenes, scenes[is_annotated]))


def plan_rounds(pool: Pool, alpha: float, confidence: float) -> list[list[Counts]]:
    """For each value, the rows of each of its rounds. A round holds all of the one before."""
    assert pool.scenes is not None
    tops, plans = candidates(pool.matrix, np.zeros(len(pool.values)), "precision"), []
    for column in range(len(pool.values)):
        rows = np.flatnonzero(tops[:, column])
        places = _places(pool.scenes[rows], pool.scene_lots[rows], pool.object_lots[rows])
        rows = rows[np.argsort(np.where(pool.is_annotated[rows], -1, places), kind="stable")]
        sizes = _sizes(pool.scenes[rows], int(pool.is_annotated[rows].sum()), alpha, confidence)
        plans.append([rows[:size] for size in sizes])
    return plans


def shared_confidence(confidence: float, rounds: int) -> float:
    return confidence if rounds == 1 else 1 - (1 - confidence) / rounds


def answered_draws(table: Scores, alpha: float, confidence: float) -> Scores:
    """Of a pool, each value's largest round that is answered in full. Any other table stays as it is."""
    return examples_of(table, plan_rounds(table, alpha, confidence)) if isinstance(table, Pool) else table


def examples_of(pool: Pool, plans: list[list[Counts]]) -> Scores:
    is_example = np.zeros(len(pool.truth), np.bool_)
    for rows in (rows for rounds in plans for rows in rounds):
        is_example[rows] |= (pool.truth[rows] != UNASKED).all()
    rows = np.flatnonzero(is_example & (pool.truth != UNDECIDED))
    table = Scores(pool.category, pool.dimension, pool.values, pool.matrix[rows], pool.truth[rows], pool.admitted[rows])
    return replace(
        table,
        scenes=None if pool.scenes is None else pool.scenes[rows],
        images=None if pool.images is None else pool.images[rows],
        objects=None if pool.objects is None else pool.objects[rows],
        embeddings=None if pool.embeddings is None else pool.embeddings[rows],
        traits=pool.traits,
        untaught=pool.untaught,
        rounds=np.array([len(rounds) for rounds in plans]),
    )


def _places(scenes: Counts, scene_lots: Floats, object_lots: Floats) -> Floats:
    """Each is uniform from 0 to 1, but a scene's are evenly spaced, so that any round takes its fair share of each."""
    order = np.lexsort((object_lots, scenes))
    ranks = np.empty(len(scenes), np.int64)
    ranks[order] = np.arange(len(scenes)) - np.searchsorted(scenes[order], scenes[order])
    return np.asarray((scene_lots + ranks / np.bincount(scenes)[scenes]) % 1)


def _sizes(scenes: NDArray[np.int64], annotated: int, alpha: float, confidence: float) -> list[int]:
    """Every further round costs confidence, so there are only as many as the candidates fill."""
    for count in range(MAX_ROUNDS, 0, -1):
        fewest = _fewest_draws(scenes, annotated, alpha, shared_confidence(confidence, count))
        first = annotated if fewest == annotated and count > 1 else math.ceil(HEADROOM * fewest)
        sizes = [first * 2**number for number in range(count)]
        if first and sizes[-1] <= len(scenes):
            # Draws in further scenes say much more than further draws in the same ones.
            return [*sizes[:-1], max(sizes[-1], min(len(np.unique(scenes)), STRETCH * sizes[-1]))]
    return [len(scenes)]


def _fewest_draws(scenes: Counts, annotated: int, alpha: float, confidence: float) -> int:
    """That would certify the value if all were right, or else more than there are. Not even a score is read."""
    size = max(annotated, fewest_examples(alpha, confidence))
    while size <= len(scenes):
        if precision_threshold(np.ones(size), np.ones(size, np.bool_), alpha, confidence, scenes[:size]) is not None:
            break
        size = math.ceil(size * SEARCH_STEP)
    return size
