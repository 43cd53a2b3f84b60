"""The thresholds file: what calibration found, and for which model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from slipcli.care.boundary import Floats, Mask
from slipcli.care.gate import Gate, StoredEmbeddings
from slipcli.care.rules import Guarantee
from slipcli.care.scene_gate import ImageTraits, SceneGate
from slipcli.care.scores import BOX, Scores
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, location, read_artefact, write_artefact
from slipcli.raster.base import Raster
from slipcli.structures.instances import Instances
from slipcli.vocabulary.dictionary import Dictionary

ScoreOrigin = Literal["teacher", "detector", "scores"]

PLAUSIBLE = 0.05  # a detection with a lower score is background, in calibration and in labelling
SCAN_OPTIONS = ("tile", "overlap", "poses", "scale")  # the settings of a scan that a user chooses
AUTO = "auto"  # as a scale: worked out for each source
FIRST_SCAN = {"tile": 1024, "overlap": 200, "scale": AUTO, "precision": "fp32"}  # version 1 knew no other


class Threshold(BaseModel):
    """What calibration found for one value."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    threshold: float | None  # a value passes at score >= threshold, and never at null
    guaranteed: bool = False
    examples: int = 0  # precision: objects that score highest for this value; coverage: objects that have it
    scenes: int | None = None  # that the examples lie in
    share_kept: float | None = None  # of the calibration objects that could have got this value
    more_examples: int | None = None  # about how many would bring a guarantee; null if it has one, or none would
    more_scenes: int | None = None  # the same, in scenes like those of its examples
    taught: bool = True  # false if the model never saw the value in training, so that it gets no threshold


class Verdict(NamedTuple):
    """On the N detections of one image."""

    passes: Mask  # (N,) reach their threshold and pass the gate
    gated: Mask  # (N,) unlike the calibration objects, whatever their score
    objection: str | None  # why the whole image is held back, if it is


def as_limits(entries: Iterable[Threshold]) -> Floats:
    """With +inf for null, so that `score >= limit` needs no special case."""
    return np.array([np.inf if entry.threshold is None else entry.threshold for entry in entries])


class Thresholds(BaseModel):
    """The content of a thresholds file; docs/guarantees.md describes each key."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    guarantee: Guarantee
    alpha: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    unit: Literal["scene", "object"] = "object"  # what the guarantee takes to be independent
    made_for: ScoreOrigin
    identity: str | None = None  # of the model: its weights, dictionary and preprocessing
    scan: dict[str, str | int | float] | None = None  # all else that shaped a detector's scores
    thresholds: dict[str, dict[str, dict[str, Threshold]]] = {}  # category, dimension, value
    dictionary: Dictionary | None = None  # the model's, so that stored scores can be judged without it
    scenes: list[str] = []  # fingerprints of the calibration images
    gates: dict[str, dict[str, Gate]] | None = None  # category, dimension; null if calibrated without a gate
    scene_gate: SceneGate | None = None
    oriented: bool = False  # the gates measure an object along its corners, where it has them

    def write(self, path: Location) -> None:
        write_artefact(path, "thresholds", self.model_dump())

    @classmethod
    def read(cls, path: StrPath) -> Self:
        try:
            return cls.model_validate(read_artefact(location(path), "thresholds"))
        except ValidationError as error:
            first = error.errors()[0]
            where = " > ".join(map(str, first["loc"]))
            raise SlipError(f"{location(path)}, at {where}: {first['msg']}. Mend it, or calibrate again.") from None

    def require(self, kind: str, identity: str, path: StrPath) -> None:
        """Refuse any model but the one that was calibrated."""
        path, mend = location(path), f"Make thresholds for it with `slip care calibrate --{kind}`."
        if self.made_for != kind:
            made_for = "a scores CSV" if self.made_for == "scores" else f"a {self.made_for}"
            raise SlipError(f"{path} was calibrated for {made_for}, so it promises nothing for this {kind}. {mend}")
        if self.identity != identity:
            differences = "its weights, dictionary or " + ("crop settings" if kind == "teacher" else "preprocessing")
            raise SlipError(f"{path} was calibrated for another {kind}: {differences} differ. {mend}")

    def require_scan(self, settings: Mapping[str, Any], path: StrPath, own_poses: int | None = None) -> None:
        """Refuse to scan in any way but the one that was calibrated. Format version 1 took the model's `own_poses`."""
        first_scan = FIRST_SCAN | ({"poses": own_poses} if own_poses else {})
        for name, calibrated in (self.scan or first_scan).items():
            if (given := settings.get(name)) == calibrated:
                continue
            problem = f"{location(path)} holds for {name} {calibrated}, and promises nothing for {name} {given}."
            if name not in SCAN_OPTIONS:
                raise SlipError(f"{problem} Calibrate again on this device, with this version of slip.")
            mend = f"Leave out {option(name)}" if isinstance(calibrated, str) else f"Pass {option(name, calibrated)}"
            raise SlipError(f"{problem} {mend}, or calibrate again as you mean to detect.")

    @property
    def scan_precision(self) -> str:
        """That a detector was calibrated in."""
        return str((self.scan or FIRST_SCAN)["precision"])

    @property
    def scans_like_training(self) -> bool:
        """Format version 1 never worked a scale out from the imagery, so its thresholds hold only without that."""
        return self.made_for == "detector" and self.scan is None

    def entry(self, category: str, dimension: str, value: str) -> Threshold:
        return self.thresholds.get(category, {}).get(dimension, {}).get(value) or Threshold(threshold=None)

    def limits(self, category: str, dimension: str, values: Iterable[str]) -> Floats:
        return as_limits(self.entry(category, dimension, value) for value in values)

    def can_label(self, category: str, dimension: str) -> bool:
        entries = self.thresholds.get(category, {}).get(dimension, {})
        return any(entry.threshold is not None for entry in entries.values())

    def lengths(self, objects: Instances) -> Floats:
        """(N,) in pixels, measured as in calibration."""
        return (objects if self.oriented else objects.upright()).sides[:, 0]

    def admits(
        self,
        category: str,
        dimension: str,
        objects: Instances,
        scores: Floats,
        embeddings: StoredEmbeddings | None = None,
    ) -> Mask:
        """Where calibration saw no object at all, nothing resembles it."""
        gate = (self.gates or {}).get(category, {}).get(dimension)
        if gate is None:
            return np.full(len(objects), self.gates is None)
        return gate.admits(self.lengths(objects), scores, embeddings)

    def objection(self, traits: ImageTraits) -> str | None:
        """Why an image is unlike the calibration scenes, or None if it is not."""
        return self.scene_gate.objection(traits, self.lengths(traits.objects)) if self.scene_gate else None

    def gated(self, table: Scores) -> Scores:
        """The table, with what these gates admit."""
        if not table.objects:
            return table
        admitted = self.admits(table.category, table.dimension, table.objects, table.matrix, table.embeddings)
        if table.traits:
            admitted &= np.array([self.objection(traits) is None for traits in table.traits])[table.images]
        return replace(table, admitted=admitted)

    def box_threshold(self, category: str) -> float | None:
        return self.entry(category, BOX, category).threshold

    def judge_image(self, found: Instances, categories: Sequence[str], raster: Raster, scale: float) -> Verdict:
        """Which of a detector's boxes to keep.

        Args:
            found: All N detections of one image that score at least PLAUSIBLE, in the raster's pixels.
            categories: (N,) what each was detected as.
            raster: The image.
            scale: What it was resized by for the scan.
        """
        return self.judge(found, categories, ImageTraits.of_scan(found, categories, raster, scale))

    def judge(self, found: Instances, categories: Sequence[str], traits: ImageTraits) -> Verdict:
        """As `judge_image`, for an image that is measured already."""
        objection = self.objection(traits) if len(found) else None
        reaches, admitted = np.zeros((2, len(found)), np.bool_)
        names = np.array(categories, np.object_)
        for category in set(categories):
            rows = names == category
            reaches[rows] = found.scores[rows] >= self.limits(category, BOX, [category])
            admitted[rows] = self.admits(category, BOX, found[rows], found.scores[rows, None])
        admitted &= objection is None
        return Verdict(reaches & admitted, ~admitted, objection)
