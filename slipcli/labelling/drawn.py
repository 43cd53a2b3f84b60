"""What calibration may take from data that a person has reviewed: annotations, and random draws."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slipcli.care.draws import UNASKED, UNDECIDED, Pool, can_be_examples, lots, object_lots
from slipcli.care.scene_gate import ImageTraits
from slipcli.care.scores import HAS_NONE, Scores
from slipcli.data.dataset import Dataset
from slipcli.data.known_scenes import KnownScenes
from slipcli.data.reviewed import has_draws, has_reviewed_boxes, undecided_draws
from slipcli.errors import SlipError
from slipcli.inference.samples import DataScanner
from slipcli.labelling.observing import observe
from slipcli.labelling.predictions import Prediction, predict_attributes, traits_of
from slipcli.progress import track
from slipcli.structures.instances import Instances
from slipcli.structures.objects import DRAWN, REVIEW, TEACHER, Objects
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.interface import AnyTeacher
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.prompts import Prompt

_NOT_ANNOTATED = (None, TEACHER, REVIEW, DRAWN)


class _Seen(NamedTuple):
    fingerprint: str
    unit: str
    image: int
    object: Objects  # of one row
    prediction: Prediction


def observe_for_calibration(model: AnyTeacher | DataScanner, data: Dataset) -> list[Scores]:
    """As `observe`, but a dimension with draws gives a `Pool`, and labels of picked objects count as unknown."""
    if isinstance(model, DataScanner):
        if has_reviewed_boxes(data):
            cause = (
                "has boxes that a detector found and `slip review` checked, so it lacks the objects that were missed"
            )
            raise SlipError(f"{data.path} {cause}. Calibrate a detector on scenes that people annotated in full.")
        return observe(model, data)
    if not has_draws(data) and not data.attribute_origins.get(REVIEW):
        return observe(model, data)
    found, traits = _read(model, data)
    undecided = undecided_draws(data)
    tables = [
        replace(_table(model, category, dimension, found.get(category, []), undecided), traits=traits)
        for category, dimensions in model.dictionary.categories.items()
        for dimension in dimensions
    ]
    if not any(len(table.truth) for table in tables):
        cause = "has no annotations or random draws in scenes that are new to this teacher, and picked objects"
        mend = "Answer the Calibrate queue of `slip review --teacher`."
        raise SlipError(f"{data.path} {cause} cannot serve for calibration. {mend}")
    return tables


def _read(teacher: AnyTeacher, data: Dataset) -> tuple[dict[str, list[_Seen]], list[ImageTraits]]:
    """By category, each object once, from the scenes that the teacher has not trained on."""
    objects: dict[tuple[str, int], _Seen] = {}
    known, trained_units, traits = KnownScenes(teacher.trained_on), set(), []
    samples = embed_objects(teacher, data, range(len(data)))
    for image, embedded in enumerate(track(samples, "Reading objects", len(data))):
        scene, predictions = embedded.sample.scene, dict(predict_attributes(teacher, embedded))
        traits.append(traits_of(embedded.objects, predictions, teacher.dictionary))
        if embedded.sample in known:
            trained_units.add(scene.unit)
        for row in sorted(predictions):
            seen = _Seen(scene.fingerprint, scene.unit, image, embedded.objects[row], predictions[row])
            objects.setdefault((scene.fingerprint, int(embedded.objects.ids[row])), seen)
    by_category: dict[str, list[_Seen]] = {}
    for seen in objects.values():
        if seen.unit not in trained_units:
            by_category.setdefault(seen.object.categories[0], []).append(seen)
    return by_category, traits


def _table(
    teacher: AnyTeacher, category: str, dimension: str, found: list[_Seen], undecided: set[tuple[str, int, str]]
) -> Scores:
    values = teacher.dictionary.categories[category][dimension]
    origins = [seen.object.origins[0].get(dimension) for seen in found]
    is_annotated = np.array([origin not in _NOT_ANNOTATED for origin in origins], np.bool_)
    scenes = np.unique([seen.unit for seen in found], return_inverse=True)[1]
    rows = np.flatnonzero(can_be_examples(scenes, is_annotated) if DRAWN in origins else is_annotated)
    found = [found[row] for row in rows]
    table = Scores(
        category,
        dimension,
        values,
        matrix=np.array([seen.prediction.scores[dimension] for seen in found], np.float64).reshape(-1, len(values)),
        truth=np.array([_truth(seen, dimension, values, undecided) for seen in found], np.int64),
        admitted=np.ones(len(found), np.bool_),
        scenes=scenes[rows],
        images=np.array([seen.image for seen in found], np.int64),
        objects=Instances.concatenate([seen.object for seen in found]),
        embeddings=np.array([seen.prediction.embedding for seen in found], np.float16),
        untaught=frozenset(value for value in values if _is_untaught(teacher, Prompt(category, ((dimension, value),)))),
    )
    if DRAWN not in origins:
        return table
    return Pool(
        **vars(table),
        is_annotated=is_annotated[rows],
        scene_lots=lots([seen.unit for seen in found]),
        object_lots=object_lots([seen.fingerprint for seen in found], [int(seen.object.ids[0]) for seen in found]),
    )


def _truth(seen: _Seen, dimension: str, values: list[str], undecided: set[tuple[str, int, str]]) -> int:
    if seen.object.origins[0].get(dimension) in (None, TEACHER, REVIEW):
        return UNDECIDED if (seen.fingerprint, seen.object.ids[0], dimension) in undecided else UNASKED
    value = seen.object.attributes[0][dimension]
    return HAS_NONE if value == NONE else values.index(value)


def _is_untaught(teacher: AnyTeacher, prompt: Prompt) -> bool:
    return str(prompt) in teacher.config.untaught
