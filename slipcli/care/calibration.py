"""From scores with known truth to thresholds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slipcli.care.draws import answered_draws, shared_confidence
from slipcli.care.gate import Gate, fit_gate, size_gate
from slipcli.care.precision import precision_shortfall, precision_threshold
from slipcli.care.rules import COVERAGE_EXAMPLES, Guarantee, candidates, choose, coverage_threshold
from slipcli.care.scene_gate import SceneGate
from slipcli.care.scores import BACKGROUND, Scores
from slipcli.care.thresholds import Threshold, Thresholds, as_limits
from slipcli.errors import SlipError, option, suggest

GUARANTEES: dict[str, Guarantee] = {"precision": "precision", "coverage": "coverage"}


def checked_settings(guarantee: str, alpha: float, confidence: float) -> Thresholds:
    """Thresholds that are yet to be filled in."""
    if guarantee.lower() not in GUARANTEES:
        raise SlipError(f"'{guarantee}' is not a guarantee. {suggest(guarantee, GUARANTEES)}")
    for name, share, usual in (("alpha", alpha, "0.1 for 10%"), ("confidence", confidence, "0.9 for 90%")):
        if not 1e-6 <= share <= 1 - 1e-6:
            raise SlipError(f"{option(name)} is {share:g}, but must lie between 0.000001 and 0.999999. Write {usual}.")
    return Thresholds(guarantee=GUARANTEES[guarantee.lower()], alpha=alpha, confidence=confidence, made_for="scores")


def calibrated(settings: Thresholds, tables: Sequence[Scores], *, gate: bool) -> tuple[Thresholds, list[Scores]]:
    """`settings` with its thresholds and gates filled in, and the tables with what the gates admit."""
    result = with_unit(settings, tables)
    result.oriented = any(table.objects.is_oriented.any() for table in tables if table.objects)
    result.thresholds, result.gates = {}, {} if gate else None
    gated_tables = []
    for table in tables:
        if result.gates is not None:
            fitted, table = with_gate(table, result)
            if fitted:
                result.gates.setdefault(table.category, {})[table.dimension] = fitted
        table = answered_draws(table, settings.alpha, settings.confidence)
        result.thresholds.setdefault(table.category, {})[table.dimension] = thresholds_for(table, result)
        gated_tables.append(table)
    if gate and tables[0].traits:
        result.scene_gate = SceneGate.around(tables[0].traits, result.lengths)
    return result, gated_tables


def with_unit(settings: Thresholds, tables: Sequence[Scores]) -> Thresholds:
    """A copy that says what its guarantee takes to be independent. The paper's rule knows only objects."""
    by_scene = settings.guarantee == "precision" and all(table.scenes is not None for table in tables)
    return settings.model_copy(update={"unit": "scene" if by_scene else "object"})


def thresholds_for(table: Scores, settings: Thresholds) -> dict[str, Threshold]:
    """For each value of one dimension."""
    rule = _for_precision if settings.guarantee == "precision" else _for_coverage
    entries = dict(zip(table.values, rule(table, settings), strict=True))
    for value in table.untaught:  # its scores are guesses, and of many guesses some pass any test
        seen = entries[value]
        entries[value] = Threshold(threshold=None, examples=seen.examples, scenes=seen.scenes, taught=False)
    limits = as_limits(entries.values())
    offered = candidates(table.matrix, limits, settings.guarantee).sum(axis=0)
    chosen = choose(table.matrix, limits, settings.guarantee)[table.admitted]
    for column, entry in enumerate(entries.values()):
        entry.share_kept = float((chosen == column).sum() / offered[column]) if offered[column] else None
    return entries


def with_gate(table: Scores, settings: Thresholds) -> tuple[Gate | None, Scores]:
    """A gate fitted to the table's objects, and the table with what it admits."""
    gate, admitted = None, np.zeros(len(table.truth), np.bool_)
    if table.objects is not None and table.scenes is not None and (table.truth != BACKGROUND).any():
        lengths = settings.lengths(table.objects)
        if table.annotated is not None:
            gate = size_gate(settings.lengths(table.annotated))
            admitted = gate.fits(lengths)
        elif table.embeddings is not None:
            gate, admitted = fit_gate(lengths, table.matrix, table.embeddings, table.scenes)
    return gate, replace(table, admitted=admitted)


def _for_precision(table: Scores, settings: Thresholds) -> list[Threshold]:
    tops = candidates(table.matrix, np.zeros(len(table.values)), "precision")
    entries = []
    for column in range(len(table.values)):
        rows = tops[:, column] & table.admitted
        scores, right = table.matrix[rows, column], table.truth[rows] == column
        scenes = None if table.scenes is None else table.scenes[rows]
        rounds = 1 if table.rounds is None else int(table.rounds[column])
        confidence = shared_confidence(settings.confidence, rounds)
        threshold = precision_threshold(scores, right, settings.alpha, confidence, scenes)
        entry = Threshold(
            threshold=threshold, guaranteed=threshold is not None, examples=len(scores), scenes=table.count_scenes(rows)
        )
        if threshold is None:
            entry.more_examples = precision_shortfall(scores, right, settings.alpha, confidence, scenes)
        if entry.more_examples is not None and entry.scenes is not None:
            examples_per_scene = entry.examples / entry.scenes if entry.scenes else 1
            entry.more_scenes = max(math.floor(entry.more_examples / examples_per_scene + 1e-9), 1)
        entries.append(entry)
    return entries


def _for_coverage(table: Scores, settings: Thresholds) -> list[Threshold]:
    if table.rounds is not None:
        cause = "Labels drawn among a value's candidates say nothing of the objects that it misses"
        raise SlipError(f"{cause}. Pass {option('guarantee', 'precision')}, or calibrate on scenes annotated in full.")
    entries = []
    for column in range(len(table.values)):
        rows = (table.truth == column) & table.admitted
        threshold = coverage_threshold(table.matrix[rows, column], settings.alpha)
        missing = COVERAGE_EXAMPLES - int(rows.sum())
        entries.append(
            Threshold(
                threshold=threshold,
                guaranteed=threshold is not None and missing <= 0,
                examples=int(rows.sum()),
                scenes=table.count_scenes(rows),
                more_examples=missing if missing > 0 else None,
            )
        )
    return entries
