"""A data set as it stands after `slip review`."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from slipcli.data.answers import RIGHT, WRONG, Answer, AnswerLog
from slipcli.data.coco_data import CocoData
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.data.shards.record import ShardRecord
from slipcli.structures.objects import DRAWN, UNCERTAIN, Objects, column
from slipcli.structures.scene import Scene
from slipcli.vocabulary.names import fold

JOB = "review"
SAME_BOX = 1e-3  # pixels


def with_answers(data: Dataset) -> Dataset:
    log = AnswerLog.read(data.path)
    return Reviewed(data, log) if log.answers else data


def image_key(data: Dataset, name: str, fingerprint: str) -> str:
    """What answers are filed under. A COCO file's annotations are read without their images, so only by name."""
    return name if isinstance(data, CocoData) else fingerprint


def undecided_draws(data: Dataset) -> set[tuple[str, int, str]]:
    """The fingerprint, id and dimension of each random draw that was answered with "unknown"."""
    jobs = [job for job in data.history if job.get("job") == JOB]
    return {(fingerprint, number, name) for job in jobs for fingerprint, number, name in job.get("undecided", [])}


def has_draws(data: Dataset) -> bool:
    return bool(data.attribute_origins.get(DRAWN))


def has_reviewed_boxes(data: Dataset) -> bool:
    return any(job.get("job") == JOB and job.get("boxes") for job in data.history)


class Reviewed(Dataset):
    """The samples of `source`, with the answers applied as each is read."""

    def __init__(self, source: Dataset, log: AnswerLog) -> None:
        self.source, self.path, self.categories = source, source.path, source.categories
        self.dictionary = log.dictionary or source.dictionary
        latest = {(one.fingerprint, one.box, one.id, one.dimension): one for one in log.answers}
        self.history = [*source.history, _job(list(latest.values()))]
        self._answers: dict[str, list[Answer]] = {}
        for answer in log.answers:
            self._answers.setdefault(image_key(source, answer.image, answer.fingerprint), []).append(answer)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Sample:
        return self._sample(self.source[index])

    def read(self, indices: Iterable[int]) -> Iterator[Sample]:
        return map(self._sample, self.source.read(indices))

    def prefetch(self, indices: Iterable[int]) -> None:
        self.source.prefetch(indices)

    def scene(self, index: int) -> Scene:
        return self._scene(self.source.scene(index))

    def scenes(self) -> Iterator[Scene]:
        return map(self._scene, self.source.scenes())

    def hashed_scenes(self) -> Iterator[Scene]:
        return map(self._scene, self.source.hashed_scenes())

    def scene_keys(self) -> set[str]:
        return self.source.scene_keys()

    def stored_scene_keys(self) -> set[str]:
        return self.source.stored_scene_keys()

    def fingerprints(self) -> set[str]:
        return self.source.fingerprints()

    @cached_property
    def attribute_origins(self) -> dict[str, int]:  # type: ignore[override]
        return self._totals.attribute_origins

    @cached_property
    def labelled(self) -> set[tuple[str, str]]:  # type: ignore[override]
        return self._totals.labelled

    @cached_property
    def detected_boxes(self) -> int:  # type: ignore[override]
        return self._totals.detected_boxes

    def digest(self) -> str:
        return _digest(self.source.digest(), [answer for own in self._answers.values() for answer in own])

    def sample_digest(self, index: int) -> str:
        return _digest(self.source.sample_digest(index), self._by_sample[index])

    @cached_property
    def _totals(self) -> ShardRecord:
        totals = ShardRecord("")
        for scene in self.scenes():
            totals.count(scene.objects)
        return totals

    @cached_property
    def _by_sample(self) -> list[list[Answer]]:
        return list(map(self._about, self.source.scenes()))

    def _about(self, scene: Scene) -> list[Answer]:
        return self._answers.get(image_key(self.source, scene.name, scene.fingerprint), [])

    def _sample(self, sample: Sample) -> Sample:
        return replace(sample, scene=self._scene(sample.scene))

    def _scene(self, scene: Scene) -> Scene:
        answers = self._about(scene)
        return replace(scene, objects=_answered(scene, answers)) if answers else scene


def find_object(answer: Answer, ids: np.ndarray, boxes: np.ndarray, *, is_tile: bool) -> int | None:
    """Among one image's objects of its category. An edit to a COCO file shifts the ids, and a tile clips the boxes."""
    has_id, has_box = ids == answer.id, (np.abs(boxes - answer.box) < SAME_BOX).all(axis=1)
    for matches in (has_id & has_box, has_id if is_tile else has_box):
        if matches.any():
            return int(matches.argmax())
    return None


def _answered(scene: Scene, answers: list[Answer]) -> Objects:
    objects = scene.objects
    boxes, categories = objects.moved(*scene.offset or (0, 0)).boxes, column(list(map(fold, objects.categories)))
    attributes, origins = ([dict(labels) for labels in field] for field in (objects.attributes, objects.origins))
    verdicts: dict[int, str | None] = {}
    for answer in answers:
        rows = np.flatnonzero(categories == fold(answer.category))
        found = find_object(answer, objects.ids[rows], boxes[rows], is_tile=scene.offset is not None)
        if found is None:
            continue
        row = int(rows[found])
        if answer.dimension is None:
            verdicts[row] = answer.value
            continue
        for typed in [name for name in attributes[row] if fold(name) == fold(answer.dimension)]:
            del attributes[row][typed], origins[row][typed]
        if answer.value is not None:
            attributes[row][answer.dimension], origins[row][answer.dimension] = answer.value, answer.origin
    return _with_verdicts(replace(objects, attributes=column(attributes), origins=column(origins)), verdicts)


def _with_verdicts(objects: Objects, verdicts: dict[int, str | None]) -> Objects:
    """A right box loses its score, as a person's has none. A wrong one goes, and a doubtful one is ignored."""
    scores, flags, stays = objects.scores.copy(), objects.flags.copy(), np.ones(len(objects), np.bool_)
    for row, verdict in verdicts.items():
        scores[row], stays[row] = np.nan, verdict != WRONG
        flags[row] = flags[row].removesuffix(UNCERTAIN).strip() if verdict == RIGHT else flags[row] or UNCERTAIN
    return replace(objects, scores=scores, flags=flags)[stays]


def _job(answers: list[Answer]) -> dict[str, Any]:
    """An unknown leaves no label behind, so the history has to tell it from a draw that nobody has answered."""
    boxes = sum(answer.dimension is None for answer in answers)
    unknown = [answer for answer in answers if answer.origin == DRAWN and answer.value is None]
    undecided = [[answer.fingerprint, answer.id, answer.dimension] for answer in unknown]
    return {"job": JOB, "labels": len(answers) - boxes, "boxes": boxes, "undecided": undecided}


def _digest(source: str, answers: list[Answer]) -> str:
    if not answers:
        return source
    return hashlib.sha256(json.dumps([source, *(answer.model_dump() for answer in answers)]).encode()).hexdigest()
