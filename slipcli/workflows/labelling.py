"""CARE's Scale stage: new shards with a teacher's attributes or a detector's boxes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from slipcli.care.thresholds import Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.opening import open_data
from slipcli.data.shards.manifest import data_digest
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.files import StrPath, sha256
from slipcli.labelling.attributes import AttributeLabeller
from slipcli.labelling.boxes import BoxLabeller
from slipcli.labelling.resuming import Job, Rewrite, rewrite_shards
from slipcli.modeling.model_folder import model_identity
from slipcli.modeling.ranks import Ranks, join_ranks
from slipcli.teacher.model import Teacher
from slipcli.vocabulary.dictionary import Dictionary

Model = TypeVar("Model", Teacher, Detector)

OUTCOMES = ("written", "below_threshold", "gated", "uncertified", "existing")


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
    output: Path
    made_by: str  # "teacher" or "detector"
    images: int
    objects: int  # that the teacher judged, or that the detector found
    ran_model: bool  # not where stored scores sufficed
    notes: list[str]
    rows: list[LabelledDimension]


def label(
    data: StrPath,
    output: StrPath,
    *,
    thresholds: StrPath,
    teacher: StrPath | None = None,
    detector: StrPath | None = None,
    force: bool = False,
) -> Labelling:
    """Write `data` with more labels. Data that the same model labelled before needs no model for new thresholds."""
    limits, source, folder = Thresholds.read(thresholds), open_data(data), Path(output)
    if folder.resolve() == source.path.resolve():
        raise SlipError(f"{folder} is the input of this job. Choose another -o.")
    dictionary = _check_model(limits, thresholds, source, teacher, detector)
    job: Job = {"job": "label", limits.made_for: limits.identity, "thresholds": sha256(Path(thresholds))}
    job |= {"data": data_digest(source.path), **limits.model_dump(include={"guarantee", "alpha", "confidence"})}
    with join_ranks() as ranks:
        rewrite: Rewrite
        if limits.made_for == "teacher":
            rewrite = AttributeLabeller(source, limits, dictionary, _lazily(Teacher, teacher, source, ranks))
            categories, notes = source.categories, _notes_on_categories(source, dictionary, limits)
        else:
            new, stored, notes = _detected_categories(source, limits, dictionary)
            rewrite = BoxLabeller(source, limits, new, stored, _lazily(Detector, detector, source, ranks))
            job["categories"] = sorted(new + stored)
            categories = [name for name in source.categories if dictionary.find_category(name) not in new] + new
        counts = rewrite_shards(source, folder, job, rewrite, categories, ranks, force=force)
    return _result(counts, folder, limits.made_for, len(source), notes)


def _check_model(
    limits: Thresholds, path: StrPath, data: Dataset, teacher: StrPath | None, detector: StrPath | None
) -> Dictionary:
    if teacher is not None and detector is not None:
        raise SlipError("Give --teacher or --detector, not both: first the detector's boxes, then the attributes.")
    for model, folder in ((Teacher, teacher), (Detector, detector)):
        if folder is not None:
            model.read_config(folder)
            limits.require(model.kind, model_identity(folder), path)
    if limits.dictionary is None:
        raise SlipError(f"{path} belongs to no model. Calibrate with --teacher or --detector to label data.")
    if teacher is None and detector is None and not _earlier_jobs(data, limits):
        raise _needs_model(data, limits.made_for)
    return limits.dictionary


def _earlier_jobs(data: Dataset, limits: Thresholds) -> list[Job]:
    return [job for job in data.history if job.get(limits.made_for) == limits.identity]


def _needs_model(data: Dataset, kind: str) -> SlipError:
    return SlipError(f"{data.path} lacks stored scores from the {kind} that these thresholds are for. Give --{kind}.")


def _lazily(model: type[Model], folder: StrPath | None, data: Dataset, ranks: Ranks) -> Callable[[], Model]:
    def load() -> Model:
        if folder is None:
            raise _needs_model(data, model.kind)
        return model.load(folder, ranks.device)

    return cache(load)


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
    present = {dictionary.find_category(name) for scene in data.scenes() for name in set(scene.objects.categories)}
    stored = [name for name in limits.thresholds if name in earlier]
    new = [name for name in limits.thresholds if name not in earlier and name not in present]
    # Where a category is annotated, the detections left over are mostly the false ones.
    if annotated := [name for name in limits.thresholds if name not in stored + new]:
        return new, stored, [f"No boxes were added for what the data has already: {'; '.join(annotated)}."]
    return new, stored, []


def _result(counts: Counter[str], folder: Path, made_by: str, images: int, notes: list[str]) -> Labelling:
    # Keys are "outcome+category+dimension", and a category that a data set named may itself have a "+".
    subjects = {key.partition("+")[2] for key in counts} - {""}
    rows = []
    for category, dimension in sorted(subject.rsplit("+", 1) for subject in subjects):
        outcomes = {outcome: counts[f"{outcome}+{category}+{dimension}"] for outcome in OUTCOMES}
        rows.append(LabelledDimension(**outcomes, category=category, dimension=dimension))
    totals = {outcome: sum(getattr(row, outcome) for row in rows) for outcome in OUTCOMES}
    ran_model = bool(counts["crops"] or counts["scanned"])
    return Labelling(
        **totals,
        output=folder,
        made_by=made_by,
        images=images,
        objects=counts["objects"],
        ran_model=ran_model,
        notes=notes,
        rows=rows,
    )
