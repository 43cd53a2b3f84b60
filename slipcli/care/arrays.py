"""Calibration for any classifier: arrays in, thresholds out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from slipcli.care.boundary import Counts, Floats
from slipcli.care.calibration import checked_settings, thresholds_for, with_unit
from slipcli.care.rules import Guarantee, choose
from slipcli.care.scores import HAS_NONE, Scores
from slipcli.care.thresholds import Threshold, as_limits
from slipcli.care.wording import promise
from slipcli.errors import SlipError, suggest
from slipcli.vocabulary.dictionary import NONE

NO_VALUE = -1


@dataclass(frozen=True)
class ScoreThresholds:
    """One threshold for each of a classifier's V values.

    Attributes:
        entries: For each value's name, in the order of the columns: its threshold, examples and what it lacks.
        guarantee: The rule that `predict` follows.
        promise: What the thresholds promise, in words.
    """

    entries: dict[str, Threshold]
    guarantee: Guarantee
    promise: str

    @property
    def thresholds(self) -> Floats:
        """(V,) with infinity for a value that is never given."""
        return as_limits(self.entries.values())

    def predict(self, scores: ArrayLike) -> Counts:
        """Label new objects.

        Args:
            scores: (N, V) from the classifier that was calibrated.

        Returns:
            (N,) the column of the value that each object gets, or -1 where it gets none.
        """
        matrix = _matrix(scores)
        if matrix.shape[1] != len(self.entries):
            raise SlipError(f"`scores` has {matrix.shape[1]} columns, and calibration had {len(self.entries)}.")
        return choose(matrix, self.thresholds, self.guarantee)


def calibrate_scores(
    scores: ArrayLike,
    truth: ArrayLike,
    scenes: ArrayLike | None = None,
    *,
    values: Sequence[str] | None = None,
    guarantee: str = "precision",
    alpha: float = 0.1,
    confidence: float = 0.9,
) -> ScoreThresholds:
    """Find the thresholds that keep a guarantee, on objects that the classifier never trained on.

    Args:
        scores: (N, V) for each object and value, on any scale where higher is surer. -inf rules a value out.
        truth: (N,) each object's true value: its column, or its name in `values`. For an object that has none of
            the values, -1 or "none of these". Leave out the objects whose truth is not known.
        scenes: (N,) names or numbers, equal for objects of one scene. Without them, every object is taken to be
            independent of the others.
        values: (V,) names for the columns. By default, their numbers.
        guarantee: "precision" bounds the share of wrong labels, and "coverage" the share of true values missed.
        alpha: The share to allow, for each value.
        confidence: How sure the precision guarantee is.

    Returns:
        The thresholds, which `predict` applies to new scores.
    """
    settings, matrix = checked_settings(guarantee, alpha, confidence), _matrix(scores)
    names = [str(value) for value in (range(matrix.shape[1]) if values is None else values)]
    if not len(set(names)) == len(names) == matrix.shape[1]:
        raise SlipError(f"`values` needs a different name for each of the {matrix.shape[1]} columns of `scores`.")
    positions = _positions(_one_each(truth, "truth", len(matrix)), names)
    numbers = None if scenes is None else _scene_numbers(_one_each(scenes, "scenes", len(matrix)))
    table = Scores("", "", names, matrix, positions, np.ones(len(matrix), np.bool_), numbers)
    settings = with_unit(settings, [table])
    return ScoreThresholds(thresholds_for(table, settings), settings.guarantee, promise(settings))


def _matrix(scores: ArrayLike) -> Floats:
    mend = "Give a row for each object and a column for each value, as `predict_proba` does."
    try:
        matrix = np.asarray(scores, np.float64)
    except (TypeError, ValueError) as error:
        raise SlipError(f"`scores` is not an array of numbers ({error}). {mend}") from None
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise SlipError(f"`scores` has the shape {matrix.shape}. {mend}")
    if len(faulty := np.flatnonzero(~(matrix < np.inf).all(axis=1))):
        raise SlipError(f"Row {faulty[0]} of `scores` holds NaN or infinity. Use -inf where a value has no score.")
    return matrix


def _one_each(given: ArrayLike, name: str, count: int) -> list[object]:
    items = np.asarray(given, np.object_)
    if items.shape != (count,):
        raise SlipError(f"`{name}` has the shape {items.shape}. Give one entry for each of the {count:,} objects.")
    return list(items)


def _positions(truth: list[object], names: list[str]) -> Counts:
    meanings: dict[object, int] = {NO_VALUE: HAS_NONE, NONE: HAS_NONE}
    for column, name in enumerate(names):
        meanings |= {column: column, name: column}
    for row, value in enumerate(truth):
        if value not in meanings:
            problem = f"Row {row} of `truth` is {value!r}, which is neither a column of `scores` nor in `values`"
            raise SlipError(f"{problem}. {suggest(str(value), [*names, NONE])}")
        if not isinstance(value, str) and meanings.get(str(value), value) != value:
            problem = f"Row {row} of `truth` is {value}, which is both a column and the name of another"
            raise SlipError(f"{problem}. Give the truth as text, or leave out `values`.")
    return np.array([meanings[value] for value in truth], np.int64)


def _scene_numbers(scenes: list[object]) -> Counts:
    numbers: dict[object, int] = {}
    for row, scene in enumerate(scenes):
        if scene is None or str(scene) in ("", "nan", "<NA>"):
            raise SlipError(f"Row {row} of `scenes` is empty. Name the scene of every object.")
    return np.array([numbers.setdefault(scene, len(numbers)) for scene in scenes], np.int64)
