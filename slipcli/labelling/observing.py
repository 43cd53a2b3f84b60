"""Running a model over annotated data, for calibration and audit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slipcli.care.gate import StoredEmbeddings
from slipcli.care.rules import Floats
from slipcli.care.scores import BACKGROUND, BOX, HAS_NONE, Scores
from slipcli.data.dataset import Dataset
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.files import StrPath
from slipcli.labelling.predictions import plausible_objects, predict_attributes, traits_of
from slipcli.progress import track
from slipcli.scoring.matching import IGNORED, RIGHT, match_objects
from slipcli.structures.objects import CUT, Objects
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.model import Teacher
from slipcli.vocabulary.dictionary import NONE


class _Row(NamedTuple):
    scores: list[float]
    truth: int
    scene: int
    image: int
    box: Floats
    embedding: StoredEmbeddings | None = None


def load_model(teacher: StrPath | None, detector: StrPath | None) -> Teacher | Detector:
    if teacher is not None and detector is None:
        return Teacher.load(teacher)
    if detector is not None and teacher is None:
        return Detector.load(detector)
    raise SlipError("Give either --teacher or --detector.")


def observe(model: Teacher | Detector, data: Dataset) -> list[Scores]:
    tables = _observe_teacher(model, data) if isinstance(model, Teacher) else _observe_detector(model, data)
    if not any((table.truth != BACKGROUND).any() for table in tables):
        wanted = "known attribute" if isinstance(model, Teacher) else "category"
        mend = "Pack annotated data, with a class map (--map) that gives its classes the model's names."
        raise SlipError(f"{data.path} has no object with a {wanted} of this {model.kind}. {mend}")
    return tables


def _observe_teacher(teacher: Teacher, data: Dataset) -> list[Scores]:
    dictionary = teacher.dictionary.categories
    rows: dict[tuple[str, str], list[_Row]] = {(name, part): [] for name in dictionary for part in dictionary[name]}
    scenes: dict[str, int] = {}
    seen: set[tuple[int, int]] = set()
    traits = []
    samples = embed_objects(teacher, data, range(len(data)))
    for image, embedded in enumerate(track(samples, "Reading objects", len(data))):
        objects, scene = embedded.objects, scenes.setdefault(embedded.sample.scene.fingerprint, len(scenes))
        judged = dict(predict_attributes(teacher, embedded))
        traits.append(traits_of(objects, judged, teacher.dictionary))
        for row, prediction in judged.items():
            if (identity := (scene, int(objects.ids[row]))) in seen:
                continue  # an object in two tiles is one example
            seen.add(identity)
            category = objects.categories[row]
            for dimension, value in objects.attributes[row].items():
                truth = HAS_NONE if value == NONE else dictionary[category][dimension].index(value)
                found = _Row(
                    prediction.scores[dimension], truth, scene, image, objects.boxes[row], prediction.embedding
                )
                rows[category, dimension].append(found)
    return [
        replace(_table(name, part, dictionary[name][part], own), traits=traits) for (name, part), own in rows.items()
    ]


def _observe_detector(detector: Detector, data: Dataset) -> list[Scores]:
    annotated = set(map(detector.dictionary.find_category, data.categories))
    rows: dict[str, list[_Row]] = {category: [] for category in detector.categories if category in annotated}
    true_boxes = {category: [np.empty((0, 4))] for category in rows}
    scenes: dict[str, int] = {}
    seen: dict[int, set[int]] = {}
    for image, sample in enumerate(track(data, "Detecting", len(data))):
        scene = scenes.setdefault(sample.scene.fingerprint, len(scenes))
        truth, found = data.spelled(sample.scene, detector.dictionary).objects, plausible_objects(detector, sample)
        truth = _first_sightings(truth, seen.setdefault(scene, set()))
        outcomes = match_objects(found, truth)
        truths = np.where(outcomes == RIGHT, 0, BACKGROUND)
        for category, own in rows.items():
            counted = np.flatnonzero((found.categories == category) & (outcomes != IGNORED))
            own += [_Row([found.scores[row]], truths[row], scene, image, found.boxes[row]) for row in counted]
            true_boxes[category].append(truth.boxes[(truth.categories == category) & ~truth.ignore])
            missed = len(true_boxes[category][-1]) - int((outcomes[counted] == RIGHT).sum())
            own += [_Row([-np.inf], 0, scene, image, np.full(4, np.nan))] * missed
    return [_table(name, BOX, [name], own, np.concatenate(true_boxes[name])) for name, own in rows.items()]


def _first_sightings(truth: Objects, seen: set[int]) -> Objects:
    """An object that an earlier tile showed becomes an ignore region, so that it is one example."""
    is_repeat = np.isin(truth.ids, list(seen))
    seen.update(truth.ids[~truth.ignore].tolist())
    return replace(truth, flags=np.where(is_repeat, CUT, truth.flags))


def _table(
    category: str, dimension: str, values: list[str], rows: list[_Row], annotated: Floats | None = None
) -> Scores:
    return Scores(
        category,
        dimension,
        values,
        matrix=np.array([row.scores for row in rows], np.float64).reshape(-1, len(values)),
        truth=np.array([row.truth for row in rows], np.int64),
        admitted=np.ones(len(rows), np.bool_),
        scenes=np.array([row.scene for row in rows], np.int64),
        images=np.array([row.image for row in rows], np.int64),
        boxes=np.array([row.box for row in rows], np.float64).reshape(-1, 4),
        embeddings=np.array([row.embedding for row in rows], np.float16) if annotated is None else None,
        annotated=annotated,
    )
