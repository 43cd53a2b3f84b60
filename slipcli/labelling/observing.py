"""Running a model over annotated data, for calibration and audit."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slipcli.care.gate import StoredEmbeddings
from slipcli.care.scene_gate import ImageTraits
from slipcli.care.scores import BACKGROUND, BOX, HAS_NONE, Scores
from slipcli.data.dataset import Dataset
from slipcli.detector.interface import AnyDetector
from slipcli.engine.opening import running_detector, running_teacher
from slipcli.errors import SlipError, option
from slipcli.files import StrPath
from slipcli.inference.samples import DataScanner
from slipcli.labelling.predictions import predict_attributes, predict_boxes, traits_of
from slipcli.modeling.hardware import Device
from slipcli.modeling.ranks import Ranks
from slipcli.progress import track
from slipcli.scoring.matching import IGNORED, RIGHT, match_objects
from slipcli.structures.instances import Instances
from slipcli.structures.objects import CUT, Objects
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.interface import AnyTeacher
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.prompts import Prompt

MISSED = Instances(np.full((1, 4), np.nan), np.full(1, -np.inf))  # stands for an object that no detection matched


class _Example(NamedTuple):
    scores: list[float]
    truth: int
    scene: int
    image: int
    instance: Instances  # of one row
    embedding: StoredEmbeddings | None = None


def running_model(
    teacher: StrPath | None, detector: StrPath | None, device: Device, *, precision: str | None = None, alone: bool
) -> AbstractContextManager[tuple[AnyTeacher | AnyDetector, Ranks]]:
    """Whichever is given. `precision` is that of a detector's thresholds."""
    if teacher is not None and detector is None:
        return running_teacher(teacher, device, alone=alone)
    if detector is not None and teacher is None:
        return running_detector(detector, device, precision=precision, alone=alone)
    raise SlipError(f"Give either {option('teacher')} or {option('detector')}.")


def observe(model: AnyTeacher | DataScanner, data: Dataset) -> list[Scores]:
    """A table for each dimension of a teacher, or for each category that a detector and the data both know."""
    tables = _observe_teacher(model, data) if isinstance(model, AnyTeacher) else _observe_detector(model, data)
    if not any((table.truth != BACKGROUND).any() for table in tables):
        wanted = "known attribute of this teacher" if isinstance(model, AnyTeacher) else "category of this detector"
        mend = "Pack annotated data with `slip data pack --map`, which gives its classes the model's names."
        if isinstance(model, AnyTeacher):
            mend += " Or answer the Calibrate queue of `slip review`, which says if the data has too few scenes."
        raise SlipError(f"{data.path} has no object with a {wanted}. {mend}")
    return tables


def _observe_teacher(teacher: AnyTeacher, data: Dataset) -> list[Scores]:
    dictionary = teacher.dictionary.categories
    examples: dict[tuple[str, str], list[_Example]] = {
        (category, dimension): [] for category in dictionary for dimension in dictionary[category]
    }
    scenes: dict[str, int] = {}
    seen: set[tuple[str, int]] = set()
    traits = []
    samples = embed_objects(teacher, data, range(len(data)))
    for image, embedded in enumerate(track(samples, "Reading objects", len(data))):
        objects, scene = embedded.objects, scenes.setdefault(embedded.sample.scene.unit, len(scenes))
        predictions = dict(predict_attributes(teacher, embedded))
        traits.append(traits_of(objects, predictions, teacher.dictionary))
        for row, prediction in predictions.items():
            if (identity := (embedded.sample.scene.fingerprint, int(objects.ids[row]))) in seen:
                continue  # an object in two tiles is one example
            seen.add(identity)
            category = objects.categories[row]
            for dimension, value in objects.attributes[row].items():
                truth = HAS_NONE if value == NONE else dictionary[category][dimension].index(value)
                example = _Example(
                    prediction.scores[dimension], truth, scene, image, objects[row], prediction.embedding
                )
                examples[category, dimension].append(example)
    return [_teacher_table(teacher, *subject, own, traits) for subject, own in examples.items()]


def _teacher_table(
    teacher: AnyTeacher, category: str, dimension: str, examples: list[_Example], traits: list[ImageTraits]
) -> Scores:
    values = teacher.dictionary.categories[category][dimension]
    prompts = {value: str(Prompt(category, ((dimension, value),))) for value in values}
    return replace(
        _table(category, dimension, values, examples, traits),
        embeddings=np.array([example.embedding for example in examples], np.float16),
        untaught=frozenset(value for value in values if prompts[value] in teacher.config.untaught),
    )


def _observe_detector(scanner: DataScanner, data: Dataset) -> list[Scores]:
    detector = scanner.window.detector
    annotated = set(map(detector.dictionary.find_category, data.categories))
    examples: dict[str, list[_Example]] = {category: [] for category in detector.categories if category in annotated}
    true_objects: dict[str, list[Objects]] = {category: [] for category in examples}
    scenes: dict[str, int] = {}
    seen: dict[str, set[int]] = {}
    traits = []
    detected = predict_boxes(scanner, range(len(data)))
    for image, (sample, found, image_traits) in enumerate(track(detected, "Detecting", len(data))):
        scene = scenes.setdefault(sample.scene.unit, len(scenes))
        traits.append(image_traits)
        truth = data.spelled(sample.scene, detector.dictionary).objects
        truth = _first_sightings(truth, seen.setdefault(sample.scene.fingerprint, set()))
        outcomes = match_objects(found, truth)
        truths = np.where(outcomes == RIGHT, 0, BACKGROUND)
        for category, own in examples.items():
            counted = np.flatnonzero((found.categories == category) & (outcomes != IGNORED)).tolist()
            own += [_Example([found.scores[row]], truths[row], scene, image, found[row]) for row in counted]
            true_objects[category].append(truth[(truth.categories == category) & ~truth.ignore])
            missed = len(true_objects[category][-1]) - int((outcomes[counted] == RIGHT).sum())
            own += [_Example([-np.inf], 0, scene, image, MISSED)] * missed
    return [
        replace(_table(category, BOX, [category], own, traits), annotated=Objects.concatenate(true_objects[category]))
        for category, own in examples.items()
    ]


def _first_sightings(truth: Objects, seen: set[int]) -> Objects:
    """An object that an earlier tile showed becomes an ignore region, so that it is one example."""
    is_repeat = np.isin(truth.ids, list(seen))
    seen.update(truth.ids[~truth.ignore].tolist())
    return replace(truth, flags=np.where(is_repeat, CUT, truth.flags))


def _table(
    category: str, dimension: str, values: list[str], examples: list[_Example], traits: list[ImageTraits]
) -> Scores:
    return Scores(
        category,
        dimension,
        values,
        matrix=np.array([example.scores for example in examples], np.float64).reshape(-1, len(values)),
        truth=np.array([example.truth for example in examples], np.int64),
        admitted=np.ones(len(examples), np.bool_),
        scenes=np.array([example.scene for example in examples], np.int64),
        images=np.array([example.image for example in examples], np.int64),
        objects=Instances.concatenate([example.instance for example in examples]),
        traits=traits,
    )
