"""CARE's Scale stage: new shards with a teacher's attributes or a detector's boxes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from slipcli.care.thresholds import Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.dictionaries import union
from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import Manifest
from slipcli.detector.interface import AnyDetector
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, location, refuse_inputs, sha256
from slipcli.labelling.attributes import AttributeLabeller
from slipcli.labelling.boxes import BoxLabeller
from slipcli.labelling.counts import LabelCounts, Outcome
from slipcli.labelling.observing import running_model
from slipcli.labelling.pieces import Rewrite
from slipcli.labelling.resuming import Job, rewrite_shards
from slipcli.modeling.hardware import Device
from slipcli.modeling.model_folder import model_identity
from slipcli.modeling.ranks import Ranks, join_ranks
from slipcli.teacher.interface import AnyTeacher
from slipcli.vocabulary.dictionary import Dictionary

OUTCOMES = get_args(Outcome)


@dataclass(frozen=True)
class Outcomes:
    """What became of each pair of an object and a dimension, or of each detection."""

    written: int
    below_threshold: int
    gated: int  # unlike the calibration objects
    uncertified: int  # no value of the dimension has a threshold
    existing: int  # had a label already


@dataclass(frozen=True)
class LabelledDimension(Outcomes):
    category: str
    dimension: str


@dataclass(frozen=True)
class Labelling(Outcomes):
    output: Location
    made_by: str  # "teacher" or "detector"
    images: int  # that were written
    objects: int  # that the teacher judged, or that the detector found
    ran_model: bool  # not where stored scores sufficed
    notes: list[str]
    rows: list[LabelledDimension]
    bad_images: list[str]  # why each image that was left out cannot be read
    hardware: dict[str, Any]


def label(
    data: StrPath,
    output: StrPath,
    *,
    thresholds: StrPath,
    teacher: StrPath | None = None,
    detector: StrPath | None = None,
    device: Device = "auto",
    force: bool = False,
) -> Labelling:
    """Write `data` with more labels. The same call resumes an interrupted job, and adds images once they are mended.

    Args:
        data: A shard folder or a COCO file, which is never changed.
        output: The shard folder to write. Under torchrun all ranks must reach it, on a disk or in a store.
        thresholds: A file from `calibrate`.
        teacher: The model folder that adds attributes. Data that the same model labelled before needs none.
        detector: The model folder that adds boxes, in place of a teacher.
        device: auto, cpu, cuda, cuda:N or mps.
        force: Replace finished data once the new is complete, or drop another unfinished job.

    Returns:
        The outcomes, in total and for each dimension. Images that cannot be read are left out and listed.
    """
    limits, source, folder = Thresholds.read(thresholds), open_data(data), location(output)
    refuse_inputs(folder, inputs=filter(None, [source.path, thresholds, teacher, detector]))
    dictionary = _check_model(limits, thresholds, source, teacher, detector)
    job: Job = {"job": "label", limits.made_for: limits.identity, "thresholds": sha256(location(thresholds))}
    with _running(teacher, detector, device, limits, source) as (model, ranks):
        job["data"] = ranks.on_first(source.digest)
        job |= limits.model_dump(include={"guarantee", "alpha", "confidence"})
        rewrite: Rewrite
        if limits.made_for == "teacher":
            rewrite = AttributeLabeller(source, limits, dictionary, model)
            categories, notes = source.categories, _notes_on_categories(source, dictionary, limits)
        else:
            new, stored, notes = _detected_categories(source, limits, dictionary)
            rewrite = BoxLabeller(source, limits, new, stored, model)
            job["categories"] = sorted(new + stored)
            categories = [name for name in source.categories if dictionary.find_category(name) not in new] + new
        manifest = Manifest(categories, [], [*source.history, job], _kept_dictionary(source, dictionary, limits))
        counts = rewrite_shards(source, folder, job, rewrite, manifest, ranks, force=force)
    return _result(counts, folder, limits.made_for, len(source), notes, ranks)


def _kept_dictionary(data: Dataset, own: Dictionary, limits: Thresholds) -> Dictionary | None:
    """The data's, with what the teacher adds to it: its labels are in its own words."""
    if limits.made_for != "teacher":
        return data.dictionary
    try:
        return union(data.dictionary, own) if data.dictionary else own
    except SlipError as error:
        if data.labelled:
            raise SlipError(f"The teacher and {data.path} disagree. {error}") from None
        return own


def _check_model(
    limits: Thresholds, path: StrPath, data: Dataset, teacher: StrPath | None, detector: StrPath | None
) -> Dictionary:
    if teacher is not None and detector is not None:
        either = f"{option('teacher')} or {option('detector')}"
        raise SlipError(f"Give {either}, not both: first the detector's boxes, then the attributes.")
    for model, folder in ((AnyTeacher, teacher), (AnyDetector, detector)):
        if folder is not None:
            model.read_config(folder)
            limits.require(model.kind, model_identity(folder), path)
    if limits.dictionary is None:
        raise SlipError(f"{location(path)} belongs to no model. Calibrate a teacher or a detector to label data.")
    if teacher is None and detector is None and not _earlier_jobs(data, limits):
        raise _needs_model(data, limits.made_for)
    return limits.dictionary


def _earlier_jobs(data: Dataset, limits: Thresholds) -> list[Job]:
    return [job for job in data.history if job.get(limits.made_for) == limits.identity]


def _needs_model(data: Dataset, kind: str) -> SlipError:
    cause = f"{data.path} lacks stored scores from the {kind} that these thresholds are for"
    return SlipError(f"{cause}. Give {option(kind)}.")


@contextmanager
def _running(
    teacher: StrPath | None, detector: StrPath | None, device: Device, limits: Thresholds, data: Dataset
) -> Iterator[tuple[Callable[[], Any], Ranks]]:
    """With what gives the model. Where stored scores suffice, there need be none."""

    def refuse() -> None:
        raise _needs_model(data, limits.made_for)

    if teacher is None and detector is None:
        with join_ranks(device) as ranks:
            yield refuse, ranks
        return
    with running_model(teacher, detector, device, precision=limits.scan_precision, alone=False) as (model, ranks):
        yield lambda: model, ranks


def _notes_on_categories(data: Dataset, dictionary: Dictionary, limits: Thresholds) -> list[str]:
    notes, present = [], set(map(dictionary.find_category, data.categories))
    if bare := [name for name in data.categories if not dictionary.has_attributes(name)]:
        notes.append(f"The teacher has no attributes for: {'; '.join(bare)}. Their objects are copied as they are.")
    barred = [
        f"{category} + {value}"
        for category, dimensions in limits.thresholds.items()
        for values in dimensions.values()
        for value, entry in values.items()
        if category in present and entry.examples and entry.threshold is None
    ]
    if barred:
        notes.append(f"Never written, because calibration could not certify them: {'; '.join(barred)}.")
    return notes


def _detected_categories(
    data: Dataset, limits: Thresholds, dictionary: Dictionary
) -> tuple[list[str], list[str], list[str]]:
    """The categories to detect, those whose stored detections are judged again, and notes on the others."""
    earlier = {name for job in _earlier_jobs(data, limits) for name in job.get("categories", [])}
    present = set(map(dictionary.find_category, data.objects))
    stored = [name for name in limits.thresholds if name in earlier]
    new = [name for name in limits.thresholds if name not in earlier and name not in present]
    # Where a category is annotated, the detections left over are mostly the false ones.
    if annotated := [name for name in limits.thresholds if name not in stored + new]:
        return new, stored, [f"No boxes were added for what the data has already: {'; '.join(annotated)}."]
    return new, stored, []


def _result(
    counts: LabelCounts, folder: Location, made_by: str, images: int, notes: list[str], ranks: Ranks
) -> Labelling:
    rows = [
        LabelledDimension(**{outcome: found[outcome] for outcome in OUTCOMES}, category=category, dimension=dimension)
        for category, dimensions in sorted(counts.outcomes.items())
        for dimension, found in sorted(dimensions.items())
    ]
    totals = {outcome: sum(getattr(row, outcome) for row in rows) for outcome in OUTCOMES}
    return Labelling(
        **totals,
        output=folder,
        made_by=made_by,
        images=images - len(counts.bad_images),
        objects=counts.objects,
        ran_model=counts.ran_model,
        notes=notes,
        rows=rows,
        bad_images=list(counts.bad_images.values()),
        hardware=ranks.hardware,
    )
