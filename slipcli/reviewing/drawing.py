"""The Calibrate queue: which of a dimension's draws to ask about next, and how far each value has come."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from slipcli.care.boundary import Counts, fewest_examples
from slipcli.care.calibration import thresholds_for, with_gate
from slipcli.care.draws import UNASKED, UNDECIDED, Pool, examples_of, plan_rounds, shared_confidence
from slipcli.care.precision import precision_threshold
from slipcli.care.rules import candidates
from slipcli.care.thresholds import Thresholds

State = Literal["certified", "drawing", "untaught", "few scenes", "too wrong"]

IMAGINED_ERRORS = 0.03  # of the lowest scores; the rule learns from errors how scenes agree, so a few may help it


class Standing(NamedTuple):
    """Of one value."""

    state: State
    answered: int = 0  # of the round that it has come to
    planned: int = 0
    scenes: int = 0  # that its candidates lie in
    waiting: tuple[int, ...] = ()  # rows of the pool, in the order to ask


class DrawQueue:
    """For one dimension. `truth` is always the pool's truth as it stands now."""

    def __init__(self, pool: Pool, settings: Thresholds, *, gate: bool) -> None:
        self.pool, self.settings, self._has_gate = pool, settings, gate
        self.plans = plan_rounds(pool, settings.alpha, settings.confidence)

    @cached_property
    def drawn_rows(self) -> Counts:
        """All that some round may ask about."""
        rows = np.concatenate([rounds[-1] for rounds in self.plans])
        return np.asarray(rows[~self.pool.is_annotated[rows]])

    def standings(self, truth: Counts) -> list[Standing]:
        examples = examples_of(replace(self.pool, truth=truth), self.plans)
        if len(examples.truth):  # only now is the gate needed, which takes a moment in a large pool
            examples = examples_of(replace(self._gated, truth=truth), self.plans)
        entries = thresholds_for(examples, self.settings).values()
        return [self._standing(column, truth, entry.guaranteed) for column, entry in enumerate(entries)]

    def next_rows(self, truth: Counts) -> list[int]:
        """The values take turns, so that a grid does not give away what the teacher thinks."""
        waiting = [standing.waiting for standing in self.standings(truth)]
        turns = sorted((turn, row) for rows in waiting for turn, row in enumerate(rows))
        return [row for _, row in turns]

    @cached_property
    def _gated(self) -> Pool:
        return (
            replace(self.pool, admitted=with_gate(self.pool, self.settings)[1].admitted)
            if self._has_gate
            else self.pool
        )

    @cached_property
    def _scenes(self) -> list[int]:
        tops = candidates(self.pool.matrix, np.zeros(len(self.pool.values)), "precision")
        return [self.pool.count_scenes(rows) or 0 for rows in tops.T]

    def _standing(self, column: int, truth: Counts, is_certified: bool) -> Standing:
        rounds, scenes = self.plans[column], self._scenes[column]
        answered = int((truth[rounds[-1]] != UNASKED).sum())
        if self.pool.values[column] in self.pool.untaught:
            return Standing("untaught", scenes=scenes)
        if is_certified:
            return Standing("certified", answered, answered, scenes)
        for rows in rounds:
            waiting = rows[truth[rows] == UNASKED]
            if len(waiting) and self._could_pass(column, rows, truth):
                # If the surest are wrong, the value is given up after few answers.
                surest_first = waiting[np.argsort(-self.pool.matrix[waiting, column], kind="stable")]
                return Standing("drawing", len(rows) - len(waiting), len(rows), scenes, tuple(surest_first.tolist()))
        enough = scenes >= fewest_examples(self.settings.alpha, self.settings.confidence)
        all_right = np.where(truth == UNDECIDED, UNDECIDED, UNASKED)
        was_possible = enough and self._could_pass(column, rounds[-1], all_right)
        return Standing("too wrong" if was_possible else "few scenes", answered, answered, scenes)

    def _could_pass(self, column: int, rows: Counts, truth: Counts) -> bool:
        """If the answers still to come are right. Giving up certifies nothing, so it cannot break the promise."""
        assert self.pool.scenes is not None
        rows = rows[truth[rows] != UNDECIDED]
        scores, is_open = self.pool.matrix[rows, column], truth[rows] == UNASKED
        confidence = shared_confidence(self.settings.confidence, len(self.plans[column]))
        is_low = scores.argsort().argsort() < IMAGINED_ERRORS * len(rows)
        return any(
            precision_threshold(scores, right, self.settings.alpha, confidence, self.pool.scenes[rows]) is not None
            for right in ((truth[rows] == column) | is_open, (truth[rows] == column) | (is_open & ~is_low))
        )
