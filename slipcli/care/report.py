"""One self-contained HTML page on a calibration or an audit."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from slipcli.care import wording
from slipcli.care.charts import ErrorCurve, Reliability, around, error_curve, reliability
from slipcli.care.rules import candidates
from slipcli.care.scores import BACKGROUND, HAS_NONE, Scores
from slipcli.care.tally import Tally, ValueTally
from slipcli.care.thresholds import Threshold, Thresholds
from slipcli.files import Location, atomic, format_version
from slipcli.structures.instances import Instances
from slipcli.vocabulary.dictionary import NONE

Cropper = Callable[[int, Instances], bytes]  # a JPEG of one object in the image at some position


@dataclass(frozen=True)
class Crop:
    jpeg: str  # base64
    score: float
    truth: str
    is_right: bool


@dataclass(frozen=True)
class Section:
    row: ValueTally
    entry: Threshold
    curve: ErrorCurve
    reliability: Reliability
    above: list[Crop]
    below: list[Crop]


def is_report(path: Location) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'<meta name="generator" content="slip;' in file.read(1024)


def write_report(
    path: Location,
    title: str,
    thresholds: Thresholds,
    tables: Sequence[Scores],
    counts: Tally,
    *,
    notes: Sequence[str],
    cropper: Cropper | None,
    is_audit: bool,
) -> None:
    rows = iter(counts.rows)
    sections = [section for table in tables for section in _sections(table, rows, thresholds, cropper)]
    pages = Environment(loader=PackageLoader("slipcli.care", "."), autoescape=True, undefined=StrictUndefined)
    pages.trim_blocks = pages.lstrip_blocks = True
    pages.filters |= {"share": wording.share, "score": wording.score, "status": wording.status}
    page = pages.get_template("report.html").render(
        title=title,
        promise=wording.promise(thresholds),
        alpha=thresholds.alpha,
        is_detector=thresholds.made_for == "detector",
        counts=counts,
        sections=sections,
        unseen=[row for row in counts.rows if not row.is_seen],
        notes=notes,
        is_audit=is_audit,
        format_version=format_version("report"),
    )
    with atomic(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")


def _sections(
    table: Scores, rows: Iterator[ValueTally], thresholds: Thresholds, cropper: Cropper | None
) -> Iterator[Section]:
    limits = thresholds.limits(table.category, table.dimension, table.values)
    offered = candidates(table.matrix, limits, thresholds.guarantee) & table.admitted[:, None]
    for column, row in zip(range(len(table.values)), rows, strict=False):
        if not row.is_seen:
            continue
        scores, right = table.matrix[:, column], table.truth == column
        objects, scored = np.flatnonzero(offered[:, column]), np.isfinite(scores) & table.admitted
        above, below = (
            _crops(table, column, objects[positions].tolist(), cropper)
            for positions in around(scores[objects], row.threshold)
        )
        curve = error_curve(scores[objects], right[objects], row.candidates, thresholds.alpha)
        entry = thresholds.entry(table.category, table.dimension, row.value)
        yield Section(row, entry, curve, reliability(scores[scored], right[scored]), above, below)


def _crops(table: Scores, column: int, objects: list[int], cropper: Cropper | None) -> list[Crop]:
    if cropper is None or table.images is None or table.objects is None:
        return []
    names = {BACKGROUND: "no match", HAS_NONE: NONE} | dict(enumerate(table.values))
    return [
        Crop(
            jpeg=base64.b64encode(cropper(int(table.images[row]), table.objects[row])).decode(),
            score=float(table.matrix[row, column]),
            truth=names[table.truth[row]],
            is_right=bool(table.truth[row] == column),
        )
        for row in objects
    ]
