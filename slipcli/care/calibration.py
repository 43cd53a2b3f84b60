"""From scores with known truth to thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slipcli.care.gate import Gate, fit_gate, size_gate
from slipcli.care.rules import (
    COVERAGE_EXAMPLES,
    candidates,
    choose,
    coverage_threshold,
    precision_shortfall,
    precision_threshold,
)
from slipcli.care.scene_gate import SceneGate
from slipcli.care.scores import BACKGROUND, Scores
from slipcli.care.thresholds import Threshold, Thresholds, as_limits


def calibrated(settings: Thresholds, tables: Sequence[Scores], *, gate: bool) -> tuple[Thresholds, list[Scores]]:
    """`settings` with its thresholds and gates filled in, and the tables with what the gates admit."""
    thresholds: dict[str, dict[str, dict[str, Threshold]]] = {}
    gates: dict[str, dict[str, Gate]] = {}
    gated_tables = []
    for table in tables:
        fitted, table = _with_gate(table) if gate else (None, table)
        if fitted:
            gates.setdefault(table.category, {})[table.dimension] = fitted
        thresholds.setdefault(table.category, {})[table.dimension] = _thresholds(table, settings)
        gated_tables.append(table)
    scene_gate = SceneGate.around(tables[0].traits) if gate and tables[0].traits else None
    found = {"thresholds": thresholds, "gates": gates if gate else None, "scene_gate": scene_gate}
    return settings.model_copy(update=found), gated_tables


def _with_gate(table: Scores) -> tuple[Gate | None, Scores]:
    gate, admitted = None, np.zeros(len(table.truth), np.bool_)
    if table.boxes is not None and table.scenes is not None and (table.truth != BACKGROUND).any():
        if table.annotated is not None:
            gate = size_gate(table.annotated)
            admitted = gate.fits(table.boxes)
        elif table.embeddings is not None:
            gate, admitted = fit_gate(table.boxes, table.matrix, table.embeddings, table.scenes)
    return gate, replace(table, admitted=admitted)


def _thresholds(table: Scores, settings: Thresholds) -> dict[str, Threshold]:
    rule = _for_precision if settings.guarantee == "precision" else _for_coverage
    found = rule(table, settings)
    limits = as_limits(found)
    offered = candidates(table.matrix, limits, settings.guarantee).sum(axis=0)
    chosen = choose(table.matrix, limits, settings.guarantee)[table.admitted]
    for column, entry in enumerate(found):
        entry.share_kept = float((chosen == column).sum() / offered[column]) if offered[column] else None
    return dict(zip(table.values, found, strict=True))


def _for_precision(table: Scores, settings: Thresholds) -> list[Threshold]:
    tops = candidates(table.matrix, np.zeros(len(table.values)), "precision")
    found = []
    for column in range(len(table.values)):
        rows = tops[:, column] & table.admitted
        evidence = table.matrix[rows, column], table.truth[rows] == column, settings.alpha, settings.confidence
        threshold = precision_threshold(*evidence)
        found.append(
            Threshold(
                threshold=threshold,
                guaranteed=threshold is not None,
                examples=int(rows.sum()),
                scenes=table.count_scenes(rows),
                more_examples=precision_shortfall(*evidence) if threshold is None else None,
            )
        )
    return found


def _for_coverage(table: Scores, settings: Thresholds) -> list[Threshold]:
    found = []
    for column in range(len(table.values)):
        rows = (table.truth == column) & table.admitted
        threshold = coverage_threshold(table.matrix[rows, column], settings.alpha)
        missing = COVERAGE_EXAMPLES - int(rows.sum())
        found.append(
            Threshold(
                threshold=threshold,
                guaranteed=threshold is not None and missing <= 0,
                examples=int(rows.sum()),
                scenes=table.count_scenes(rows),
                more_examples=missing if missing > 0 else None,
            )
        )
    return found
