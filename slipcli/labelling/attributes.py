"""A teacher's attribute labels for one piece of a data set."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slipcli.care.gate import from_text, to_text
from slipcli.care.rules import choose
from slipcli.care.thresholds import Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.labelling.boxes import stored_scan
from slipcli.labelling.counts import LabelCounts, Outcome
from slipcli.labelling.predictions import Prediction, predict_attributes, traits_of
from slipcli.structures.objects import TEACHER, Objects, column
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.interface import AnyTeacher
from slipcli.vocabulary.dictionary import Dictionary


@dataclass(frozen=True)
class AttributeLabeller:
    """Gives each object the values that pass, wherever it has no label yet, not even "none of these"."""

    data: Dataset
    thresholds: Thresholds
    dictionary: Dictionary
    teacher: Callable[[], AnyTeacher]  # called only where the stored scores do not suffice

    def __call__(self, indices: Sequence[int], counts: LabelCounts) -> Iterator[Sample]:
        if all(self._stored(sample) is not None for sample in self.data.read(indices)):
            for sample in self.data.read(indices):
                yield self._labelled(sample, self._stored(sample) or {}, counts)
            return
        teacher = self.teacher()
        for embedded in embed_objects(teacher, self.data, indices):
            counts.ran_model |= len(embedded.rows) > 0
            yield self._labelled(embedded.sample, dict(predict_attributes(teacher, embedded)), counts)

    def _stored(self, sample: Sample) -> dict[int, Prediction] | None:
        """The teacher's earlier predictions, unless one is missing or was of other pixels."""
        objects, checks, found = sample.scene.objects, _checks(sample), {}
        for row in np.flatnonzero(objects.is_whole).tolist():
            if self.dictionary.has_attributes(objects.categories[row]):
                evidence = self._own(objects.evidence[row])
                is_turned = evidence.get("corners") not in (None, _corners_check(objects, row))
                if evidence.get("check") != checks[row] or is_turned:
                    return None
                scores = {dimension: list(values.values()) for dimension, values in evidence["scores"].items()}
                found[row] = Prediction(from_text(evidence["embedding"]), scores, evidence["sharpness"])
        return found

    def _own(self, evidence: Any) -> dict[str, Any]:
        return evidence if isinstance(evidence, dict) and evidence.get("teacher") == self.thresholds.identity else {}

    def _labelled(self, sample: Sample, found: dict[int, Prediction], counts: LabelCounts) -> Sample:
        objects, checks = self._without_own_labels(sample.scene.objects), _checks(sample)
        by_category: dict[str, list[int]] = {}
        for row, prediction in found.items():
            category = self.dictionary.category(objects.categories[row])
            by_category.setdefault(category, []).append(row)
            dimensions = self.dictionary.categories[category].items()
            objects.evidence[row] = {
                **stored_scan(objects.evidence[row]),
                "teacher": self.thresholds.identity,
                "check": checks[row],
                "corners": _corners_check(objects, row),
                "scores": {
                    name: dict(zip(values, prediction.scores[name], strict=True)) for name, values in dimensions
                },
                "embedding": to_text(prediction.embedding),
                "sharpness": prediction.sharpness,
                "written": {},
            }
        counts.objects += len(found)
        is_familiar = self.thresholds.objection(traits_of(objects, found, self.dictionary)) is None
        for category, rows in by_category.items():
            self._write(objects[rows], category, [found[row] for row in rows], is_familiar, counts)
        return sample.with_scene(objects=objects)

    def _without_own_labels(self, objects: Objects) -> Objects:
        """A copy to write in, less what this teacher wrote under earlier thresholds."""
        attributes, origins = ([dict(labels) for labels in field] for field in (objects.attributes, objects.origins))
        for row, evidence in enumerate(objects.evidence):
            for dimension, value in self._own(evidence).get("written", {}).items():
                if attributes[row].get(dimension) == value and origins[row].get(dimension) == TEACHER:
                    del attributes[row][dimension], origins[row][dimension]
        evidence = objects.evidence.copy()
        return replace(objects, attributes=column(attributes), origins=column(origins), evidence=evidence)

    def _write(
        self, objects: Objects, category: str, found: list[Prediction], is_familiar: bool, counts: LabelCounts
    ) -> None:
        """Into the objects' own dictionaries, wherever a dimension has no label yet."""
        embeddings = np.array([prediction.embedding for prediction in found])
        known = [{self.dictionary.find_dimension(category, typed) for typed in labels} for labels in objects.attributes]
        for dimension, values in self.dictionary.categories[category].items():
            scores = np.array([prediction.scores[dimension] for prediction in found])
            chosen = choose(scores, self.thresholds.limits(category, dimension, values), self.thresholds.guarantee)
            admitted = self.thresholds.admits(category, dimension, objects, scores, embeddings) & is_familiar
            for row, position in enumerate(chosen.tolist()):
                outcome: Outcome
                if dimension in known[row]:
                    outcome = "existing"
                elif not self.thresholds.can_label(category, dimension):
                    outcome = "uncertified"
                elif not admitted[row]:
                    outcome = "gated"
                elif position < 0:
                    outcome = "below_threshold"
                else:
                    outcome = "written"
                    objects.attributes[row][dimension] = objects.evidence[row]["written"][dimension] = values[position]
                    objects.origins[row][dimension] = TEACHER
                counts.add(category, dimension, outcome)


def _checks(sample: Sample) -> list[int]:
    """For each object, a number that changes with its image, box or category."""
    image, objects = zlib.crc32(sample.encoded), sample.scene.objects
    rows = zip(objects.boxes.tolist(), objects.categories, strict=True)
    return [zlib.crc32(repr(row).encode(), image) for row in rows]


def _corners_check(objects: Objects, row: int) -> int:
    """Kept apart from the other, since format version 1 has none: its teachers never looked at corners."""
    return zlib.crc32(repr(objects.corners[row].tolist()).encode())
