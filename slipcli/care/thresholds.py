"""The thresholds file: what calibration found, and for which model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from slipcli.care.gate import Gate, StoredEmbeddings
from slipcli.care.rules import Floats, Guarantee, Mask
from slipcli.care.scene_gate import ImageTraits, SceneGate
from slipcli.care.scores import BOX, Scores
from slipcli.errors import SlipError
from slipcli.files import StrPath, read_artefact, write_artefact
from slipcli.vocabulary.dictionary import Dictionary

ScoreOrigin = Literal["teacher", "detector", "scores"]

PLAUSIBLE = 0.05  # a detection with a lower score is background, in calibration and in labelling


class Threshold(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    threshold: float | None  # a value passes at score >= threshold, and never at null
    guaranteed: bool = False
    examples: int = 0  # precision: objects that score highest for this value; coverage: objects that have it
    scenes: int | None = None  # that the examples lie in
    share_kept: float | None = None  # of the calibration objects that could have got this value
    more_examples: int | None = None  # about how many would bring a guarantee; null if it has one, or none would


def as_limits(entries: Iterable[Threshold]) -> Floats:
    """With +inf for null, so that `score >= limit` needs no special case."""
    return np.array([np.inf if entry.threshold is None else entry.threshold for entry in entries])


class Thresholds(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    guarantee: Guarantee
    alpha: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    made_for: ScoreOrigin
    identity: str | None = None  # of the model: its weights, dictionary and preprocessing
    thresholds: dict[str, dict[str, dict[str, Threshold]]] = {}  # category, dimension, value
    dictionary: Dictionary | None = None  # the model's, so that stored scores can be judged without it
    scenes: list[str] = []  # fingerprints of the calibration images
    gates: dict[str, dict[str, Gate]] | None = None  # category, dimension; null if calibrated without a gate
    scene_gate: SceneGate | None = None

    def write(self, path: Path) -> None:
        write_artefact(path, "thresholds", self.model_dump())

    @classmethod
    def read(cls, path: StrPath) -> Self:
        try:
            return cls.model_validate(read_artefact(Path(path), "thresholds"))
        except ValidationError as error:
            first = error.errors()[0]
            where = " > ".join(map(str, first["loc"]))
            raise SlipError(f"{path}, at {where}: {first['msg']}. Mend it, or calibrate again.") from None

    def require(self, kind: str, identity: str, path: StrPath) -> None:
        """Refuse any model but the one that was calibrated."""
        mend = f"Make thresholds for it with `slip care calibrate --{kind}`."
        if self.made_for != kind:
            made_for = "a scores CSV" if self.made_for == "scores" else f"a {self.made_for}"
            raise SlipError(f"{path} was calibrated for {made_for}, so it promises nothing for this {kind}. {mend}")
        if self.identity != identity:
            differences = "its weights, dictionary or " + ("crop settings" if kind == "teacher" else "preprocessing")
            raise SlipError(f"{path} was calibrated for another {kind}: {differences} differ. {mend}")

    def entry(self, category: str, dimension: str, value: str) -> Threshold:
        return self.thresholds.get(category, {}).get(dimension, {}).get(value) or Threshold(threshold=None)

    def limits(self, category: str, dimension: str, values: Iterable[str]) -> Floats:
        return as_limits(self.entry(category, dimension, value) for value in values)

    def can_label(self, category: str, dimension: str) -> bool:
        entries = self.thresholds.get(category, {}).get(dimension, {})
        return any(entry.threshold is not None for entry in entries.values())

    def admits(
        self, category: str, dimension: str, boxes: Floats, scores: Floats, embeddings: StoredEmbeddings | None = None
    ) -> Mask:
        """Where calibration saw no object at all, nothing resembles it."""
        gate = (self.gates or {}).get(category, {}).get(dimension)
        return gate.admits(boxes, scores, embeddings) if gate else np.full(len(boxes), self.gates is None)

    def admits_scene(self, image_traits: ImageTraits) -> bool:
        return self.scene_gate is None or self.scene_gate.admits(image_traits)

    def gated(self, table: Scores) -> Scores:
        if table.boxes is None or not len(table.boxes):
            return table
        admitted = self.admits(table.category, table.dimension, table.boxes, table.matrix, table.embeddings)
        if table.traits:
            admitted &= np.array([self.admits_scene(image_traits) for image_traits in table.traits])[table.images]
        return replace(table, admitted=admitted)

    def box_threshold(self, category: str) -> float | None:
        return self.entry(category, BOX, category).threshold

    def passes_box(self, category: str, scores: Floats, sizes: Floats) -> Mask:
        """Which detections of one category reach its threshold and pass its gate."""
        boxes = np.hstack([np.zeros_like(sizes), sizes])
        return (scores >= self.limits(category, BOX, [category])) & self.admits(category, BOX, boxes, scores[:, None])
