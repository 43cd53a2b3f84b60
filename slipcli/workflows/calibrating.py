"""CARE's Calibrate stage."""

from dataclasses import dataclass
from pathlib import Path

from slipcli.care.calibration import calibrated
from slipcli.care.report import Cropper, is_report, write_report
from slipcli.care.rules import COVERAGE_EXAMPLES, FALLBACK_THRESHOLD, Guarantee
from slipcli.care.scores import Scores
from slipcli.care.scores_csv import read_scores
from slipcli.care.tally import tally
from slipcli.care.thresholds import Thresholds
from slipcli.care.wording import promise, status
from slipcli.data.truth import open_truth
from slipcli.errors import SlipError, suggest
from slipcli.files import StrPath, refuse_overwrite

GUARANTEES: dict[str, Guarantee] = {"precision": "precision", "coverage": "coverage"}
FEW_SCENES = 10


@dataclass(frozen=True)
class CalibratedValue:
    category: str
    dimension: str
    value: str
    status: str
    threshold: float | None  # this field and the others are those of the thresholds file
    guaranteed: bool
    examples: int
    scenes: int | None
    share_kept: float | None
    more_examples: int | None


@dataclass(frozen=True)
class Calibration:
    output: Path
    report: Path
    guarantee: Guarantee
    promise: str
    kept: float  # on the calibration objects themselves
    error: float | None
    gated: int
    notes: list[str]
    rows: list[CalibratedValue]


def calibrate(
    output: StrPath,
    *,
    teacher: StrPath | None = None,
    detector: StrPath | None = None,
    data: StrPath | None = None,
    scores: StrPath | None = None,
    guarantee: str = "precision",
    alpha: float = 0.1,
    confidence: float = 0.9,
    gate: bool = True,
    force: bool = False,
) -> Calibration:
    """Write thresholds for a teacher, a detector or a scores CSV, and a report beside them."""
    settings, path = _settings(guarantee, alpha, confidence), Path(output)
    if path.suffix.lower() != ".json":
        raise SlipError(f"{path} does not end in .json. Give -o a name such as thresholds.json.")
    report = path.with_suffix(".html")
    refuse_overwrite(path, force=force, inputs=filter(None, [data, scores]))
    refuse_overwrite(report, force=force or is_report(report))  # one that outlived its thresholds is of no use
    if scores is not None and (teacher, detector, data) == (None, None, None):
        source, tables, cropper = scores, read_scores(Path(scores)), None
    elif scores is None and data is not None:
        source, (settings, tables, cropper) = data, _observed(settings, teacher, detector, data)
    else:
        raise SlipError("Give --teacher with --data, --detector with --data, or --scores alone.")
    thresholds, tables = calibrated(settings, tables, gate=gate and scores is None)
    counts = tally(tables, thresholds)
    entries = [(row, thresholds.entry(row.category, row.dimension, row.value)) for row in counts.rows]
    rows = [CalibratedValue(r.category, r.dimension, r.value, status(entry), **dict(entry)) for r, entry in entries]
    notes, title = _notes(rows), f"Calibration on {Path(source).resolve().name}"
    write_report(report, title, thresholds, tables, counts, notes=notes, cropper=cropper, is_audit=False)
    thresholds.write(path)
    return Calibration(
        path, report, thresholds.guarantee, promise(thresholds), counts.kept, counts.error, counts.gated, notes, rows
    )


def _settings(guarantee: str, alpha: float, confidence: float) -> Thresholds:
    if guarantee.lower() not in GUARANTEES:
        raise SlipError(f"'{guarantee}' is not a guarantee. {suggest(guarantee, GUARANTEES)}")
    for name, share, usual in (("alpha", alpha, "0.1 for 10%"), ("confidence", confidence, "0.9 for 90%")):
        if not 1e-6 <= share <= 1 - 1e-6:
            raise SlipError(f"--{name} is {share:g}, but must lie between 0.000001 and 0.999999. Write {usual}.")
    return Thresholds(guarantee=GUARANTEES[guarantee.lower()], alpha=alpha, confidence=confidence, made_for="scores")


def _observed(
    settings: Thresholds, teacher: StrPath | None, detector: StrPath | None, data: StrPath
) -> tuple[Thresholds, list[Scores], Cropper]:
    # Imported here, since a CSV needs no torch.
    from slipcli.labelling.observing import load_model, observe
    from slipcli.labelling.thumbnails import cropper_for

    truth, model = open_truth(data), load_model(teacher, detector)
    scenes = truth.fingerprints()
    if shared := scenes & model.trained_on:
        raise SlipError(
            f"The {model.kind} trained on {len(shared):,} of the {len(scenes):,} scenes of {data}, so thresholds from "
            "them would promise too much. Calibrate on scenes that were set aside; `slip data split` makes such a set."
        )
    bound = {"made_for": model.kind, "identity": model.identity, "dictionary": model.dictionary}
    return settings.model_copy(update=bound | {"scenes": sorted(scenes)}), observe(model, truth), cropper_for(truth)


def _notes(rows: list[CalibratedValue]) -> list[str]:
    notes = []
    if not any(row.guaranteed for row in rows):
        notes.append("Nothing could be certified. Calibrate on more objects, improve the model, or raise --alpha.")
    if fallbacks := sum(row.threshold is not None and not row.guaranteed for row in rows):
        few = f"{fallbacks} value(s) with under {COVERAGE_EXAMPLES} examples"
        notes.append(f"{few} have the paper's threshold of {FALLBACK_THRESHOLD}, and no guarantee.")
    if clustered := [row.value for row in rows if row.guaranteed and (row.scenes or FEW_SCENES) < FEW_SCENES]:
        notes.append(
            f"Certified on fewer than {FEW_SCENES} scenes: {'; '.join(clustered)}. "
            "Errors that cluster in scenes weaken the confidence, so add scenes rather than objects."
        )
    return notes
