"""CARE's Calibrate stage."""

from dataclasses import dataclass
from typing import Any

from slipcli.care import wording
from slipcli.care.calibration import calibrated, checked_settings
from slipcli.care.report import Cropper, is_report, write_report
from slipcli.care.rules import COVERAGE_EXAMPLES, FALLBACK_THRESHOLD, Guarantee
from slipcli.care.scores import Scores
from slipcli.care.scores_csv import read_scores
from slipcli.care.tally import tally
from slipcli.care.thresholds import Thresholds
from slipcli.data.known_scenes import KnownScenes
from slipcli.data.opening import open_data
from slipcli.data.reviewed import has_draws
from slipcli.data.truth import open_truth
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, claim, local_copy, location, refuse_overwrite
from slipcli.modeling.hardware import Device
from slipcli.modeling.model_folder import model_files


@dataclass(frozen=True)
class CalibratedValue:
    """One value's entry in the thresholds file, and its status in words."""

    category: str
    dimension: str
    value: str
    status: str
    threshold: float | None
    guaranteed: bool
    examples: int
    scenes: int | None
    share_kept: float | None
    more_examples: int | None
    more_scenes: int | None
    taught: bool


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` wrote, what it promises, and a row for each value."""

    output: Location
    report: Location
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
    scale: float | None = None,
    poses: int | None = None,
    tile: int | None = None,
    overlap: int | None = None,
    device: Device = "auto",
    force: bool = False,
) -> Calibration:
    """Write thresholds for a teacher, a detector or a scores CSV, and a report beside them.

    Args:
        output: The thresholds file, ending in .json.
        teacher: A teacher's folder, to calibrate its attributes on `data`.
        detector: A detector's folder, to calibrate its boxes on `data`.
        data: Annotated scenes that the model never trained on.
        scores: A CSV of any classifier's scores, in place of a model and data.
        guarantee: "precision" bounds the share of wrong labels, and "coverage" the share of true values missed.
        alpha: The share to allow, for each value.
        confidence: How sure the precision guarantee is.
        gate: Give no label to objects and images unlike those of `data`.
        scale: As in `detect`, like the next three. A detector's thresholds hold only with the same.
        poses: Flips and turns of each tile.
        tile: The longest side of a tile.
        overlap: Between tiles.
        device: auto, cpu, cuda, cuda:N or mps.
        force: Replace existing thresholds.

    Returns:
        The files written, the promise in words, and each value's threshold.
    """
    settings, path = checked_settings(guarantee, alpha, confidence), location(output)
    source = _source(teacher, detector, data, scores)
    scan = {"scale": scale, "poses": poses, "tile": tile, "overlap": overlap}
    scan = {name: value for name, value in scan.items() if value is not None}
    if scan and detector is None:
        raise SlipError(f"{option(next(iter(scan)))} is for a detector. Leave it out, or give {option('detector')}.")
    if path.suffix.lower() != ".json":
        raise SlipError(f"{path} does not end in .json. Give {option('output')} a name such as thresholds.json.")
    report = path.with_suffix(".html")
    with claim(path, report):
        refuse_overwrite(path, force=force, inputs=[source, *model_files(teacher or detector)])
        refuse_overwrite(report, force=force or is_report(report))  # one that outlived its thresholds is of no use
        if scores is None:
            settings, tables, cropper = _observed(settings, teacher, detector, source, scan, device)
        else:
            with local_copy(source) as file:
                tables, cropper = read_scores(file), None
        thresholds, tables = calibrated(settings, tables, gate=gate and scores is None)
        counts = tally(tables, thresholds)
        rows = [_row(thresholds, row.category, row.dimension, row.value) for row in counts.rows]
        notes, title = _notes(rows, thresholds), f"Calibration on {source.resolve().name}"
        if any(table.rounds is not None for table in tables):
            notes.append(
                "Random draws count only in whole rounds. `slip review --teacher` shows what each value lacks."
            )
        write_report(report, title, thresholds, tables, counts, notes=notes, cropper=cropper, is_audit=False)
        thresholds.write(path)
    promise = wording.promise(thresholds)
    return Calibration(
        path, report, thresholds.guarantee, promise, counts.kept, counts.error, counts.gated, notes, rows
    )


def _source(
    teacher: StrPath | None, detector: StrPath | None, data: StrPath | None, scores: StrPath | None
) -> Location:
    if scores is not None and (teacher, detector, data) == (None, None, None):
        return location(scores)
    if scores is None and data is not None:
        return location(data)
    models = f"{option('teacher')} or {option('detector')}"
    raise SlipError(f"Give {models} with {option('data')}, or {option('scores')} alone.")


def _observed(
    settings: Thresholds,
    teacher: StrPath | None,
    detector: StrPath | None,
    data: Location,
    scan: dict[str, Any],
    device: Device,
) -> tuple[Thresholds, list[Scores], Cropper]:
    # Imported here, since a CSV needs none of it.
    from slipcli.detector.interface import AnyDetector
    from slipcli.inference.samples import DataScanner
    from slipcli.inference.sliding_window import SlidingWindow
    from slipcli.labelling.drawn import observe_for_calibration
    from slipcli.labelling.observing import running_model
    from slipcli.labelling.thumbnails import cropper_for

    truth = open_data(data)
    is_drawn = teacher is not None and has_draws(truth) and not truth.detected_boxes
    if not is_drawn:  # draws pass over a teacher's labels and its training scenes
        truth = open_truth(data)
    with running_model(teacher, detector, device, alone=True) as (model, _):
        scenes = truth.scene_keys()
        if not is_drawn and (shared := KnownScenes(model.trained_on).count_in(truth)):
            total = len(KnownScenes(scenes))
            raise SlipError(
                f"The {model.kind} trained on {shared:,} of the {total:,} scenes of {data}, so thresholds from "
                "them would promise too much. Calibrate on scenes that were set aside; `slip data split` makes them."
            )
        if isinstance(model, AnyDetector):
            window = SlidingWindow(model, **scan)
            settings = settings.model_copy(update={"scan": window.settings()})
            tables = observe_for_calibration(DataScanner(window, truth), truth)
        else:
            tables = observe_for_calibration(model, truth)
    bound = {"made_for": model.kind, "identity": model.identity, "dictionary": model.dictionary}
    return settings.model_copy(update=bound | {"scenes": sorted(scenes)}), tables, cropper_for(truth)


def _row(thresholds: Thresholds, category: str, dimension: str, value: str) -> CalibratedValue:
    entry = thresholds.entry(category, dimension, value)
    return CalibratedValue(category, dimension, value, wording.status(entry), **dict(entry))


def _notes(rows: list[CalibratedValue], thresholds: Thresholds) -> list[str]:
    notes = []
    if not any(row.guaranteed for row in rows):
        mend = f"Calibrate on more scenes, improve the model, or raise {option('alpha')}."
        notes.append(f"Nothing could be certified. {mend}")
    if fallbacks := sum(row.threshold is not None and not row.guaranteed for row in rows):
        few = f"{fallbacks} value(s) with under {COVERAGE_EXAMPLES} examples"
        notes.append(f"{few} have the paper's threshold of {FALLBACK_THRESHOLD}, and no guarantee.")
    if thresholds.guarantee == "precision" and thresholds.unit == "object":
        notes.append("The file names no scenes. If some objects share an image or a site, add a `scene` column.")
    return notes
