"""Checking thresholds against annotated data."""

import hashlib
from dataclasses import dataclass

from slipcli.care.report import is_report, write_report
from slipcli.care.tally import Tally, tally
from slipcli.care.thresholds import Thresholds
from slipcli.care.wording import promise
from slipcli.data.dataset import Dataset
from slipcli.data.known_scenes import KnownScenes
from slipcli.data.truth import open_truth
from slipcli.detector.interface import AnyDetector
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, claim, location, refuse_overwrite, sha256
from slipcli.labelling.observing import observe, running_model
from slipcli.labelling.predictions import scanner_for
from slipcli.labelling.thumbnails import cropper_for
from slipcli.modeling.hardware import Device


@dataclass(frozen=True)
class Audit(Tally):
    """The labels kept and wrong, in all and for each value, beside what the thresholds promised."""

    promise: str
    notes: list[str]
    report: Location


def audit(
    *,
    thresholds: StrPath,
    data: StrPath,
    teacher: StrPath | None = None,
    detector: StrPath | None = None,
    output: StrPath | None = None,
    device: Device = "auto",
    force: bool = False,
) -> Audit:
    """Label annotated data as if it had no labels, compare, and write a report.

    Args:
        thresholds: A file from `calibrate`.
        data: Annotated scenes, best those of neither training nor calibration.
        teacher: The folder of the teacher that was calibrated.
        detector: The folder of the detector that was calibrated.
        output: The report, ending in .html. By default it lies beside the thresholds.
        device: auto, cpu, cuda, cuda:N or mps.
        force: Replace an existing report.

    Returns:
        The shares kept and wrong, with their intervals, and the report's path.
    """
    path = location(thresholds)
    limits, truth = Thresholds.read(path), open_truth(data)
    report = _default_report(path, truth) if output is None else location(output)
    if report.suffix.lower() not in (".html", ".htm"):
        raise SlipError(f"{report} does not end in .html. Give {option('output')} a name such as audit.html.")
    with claim(report):
        refuse_overwrite(report, force=force or (output is None and is_report(report)), inputs=[path, truth.path])
        with running_model(teacher, detector, device, precision=limits.scan_precision, alone=True) as (model, _):
            limits.require(model.kind, model.identity, path)
            observer = scanner_for(model, truth, limits) if isinstance(model, AnyDetector) else model
            tables = [limits.gated(table) for table in observe(observer, truth)]
        counts = tally(tables, limits)
        notes = _notes_on_reuse(truth, {"training": model.trained_on, "calibration": set(limits.scenes)})
        notes += _notes_on_images(truth, [limits.objection(traits) for traits in tables[0].traits])
        if limits.guarantee == "precision" and limits.unit == "object":
            notes.append(f"{path.name} is of format version 1. Calibrate again for a promise that holds on scenes.")
        title = f"Audit of {path.name} on {truth.path.resolve().name}"
        write_report(report, title, limits, tables, counts, notes=notes, cropper=cropper_for(truth), is_audit=True)
    return Audit(**vars(counts), promise=promise(limits), notes=notes, report=report)


def _notes_on_reuse(data: Dataset, used: dict[str, set[str]]) -> list[str]:
    total = len(KnownScenes(data.scene_keys()))
    return [
        f"{shared:,} of these {total:,} scenes were used in {stage}, so the figures flatter the thresholds."
        for stage, keys in used.items()
        if (shared := KnownScenes(keys).count_in(data))
    ]


def _notes_on_images(data: Dataset, objections: list[str | None]) -> list[str]:
    held_back = [index for index, objection in enumerate(objections) if objection]
    if not held_back:
        return []
    first = f"The first is '{data.scene(held_back[0]).name}': {objections[held_back[0]]}."
    return [f"The gate held back {len(held_back):,} of the {len(data):,} images whole. {first}"]


def _default_report(thresholds: Location, data: Dataset) -> Location:
    """Named after its inputs, so that only the same audit ever replaces it."""
    digest = hashlib.sha256((sha256(thresholds) + data.digest()).encode()).hexdigest()[:6]
    return thresholds.with_name(f"{thresholds.stem}-audit-{data.path.resolve().stem}-{digest}.html")
