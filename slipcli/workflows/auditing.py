"""Checking thresholds against annotated data."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from slipcli.care.report import is_report, write_report
from slipcli.care.tally import Tally, tally
from slipcli.care.thresholds import Thresholds
from slipcli.care.wording import promise
from slipcli.data.shards.manifest import data_digest
from slipcli.data.truth import open_truth
from slipcli.errors import SlipError
from slipcli.files import StrPath, refuse_overwrite, sha256
from slipcli.labelling.observing import load_model, observe
from slipcli.labelling.thumbnails import cropper_for


@dataclass(frozen=True)
class Audit(Tally):
    promise: str
    notes: list[str]
    report: Path


def audit(
    *,
    thresholds: StrPath,
    data: StrPath,
    teacher: StrPath | None = None,
    detector: StrPath | None = None,
    output: StrPath | None = None,
    force: bool = False,
) -> Audit:
    """Label annotated data as if it had no labels, compare, and write a report: by default beside the thresholds."""
    limits, truth = Thresholds.read(thresholds), open_truth(data)
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise SlipError(f"{output} does not end in .html. Give -o a name such as audit.html.")
    report = Path(output) if output is not None else _default_report(Path(thresholds), truth.path)
    refuse_overwrite(report, force=force or (output is None and is_report(report)))
    model = load_model(teacher, detector)
    limits.require(model.kind, model.identity, thresholds)
    tables = [limits.gated(table) for table in observe(model, truth)]
    counts, scenes = tally(tables, limits), truth.fingerprints()
    notes = [
        f"{len(shared):,} of these {len(scenes):,} scenes were used in {stage}, so the figures flatter the thresholds."
        for stage, used in (("training", model.trained_on), ("calibration", set(limits.scenes)))
        if (shared := scenes & used)
    ]
    title = f"Audit of {Path(thresholds).name} on {truth.path.resolve().name}"
    write_report(report, title, limits, tables, counts, notes=notes, cropper=cropper_for(truth), is_audit=True)
    return Audit(**vars(counts), promise=promise(limits), notes=notes, report=report)


def _default_report(thresholds: Path, data: Path) -> Path:
    """Named after its inputs, so that only the same audit ever replaces it."""
    digest = hashlib.sha256((sha256(thresholds) + data_digest(data)).encode()).hexdigest()[:6]
    return thresholds.with_name(f"{thresholds.stem}-audit-{data.resolve().stem}-{digest}.html")
