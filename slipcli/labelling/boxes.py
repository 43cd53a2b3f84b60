"""A detector's boxes for one piece of a data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from slipcli.care.scene_gate import ImageTraits
from slipcli.care.scores import BOX
from slipcli.care.thresholds import FIRST_SCAN, Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.detector.interface import AnyDetector
from slipcli.errors import SlipError
from slipcli.inference.samples import DataScanner
from slipcli.labelling.counts import LabelCounts
from slipcli.labelling.predictions import DetectedSample, predict_boxes, scanner_for
from slipcli.structures.instances import overlaps
from slipcli.structures.objects import UNCERTAIN, Objects, column

SAME_OBJECT = 0.5  # IoU
IDS_PER_IMAGE = 2**20
SCAN = "scan"  # in a detection's evidence, so that new thresholds can judge it without the model
STORED_TRAITS = ("sharpness", "scale", "doubtful", "detections")


@dataclass(frozen=True)
class BoxLabeller:
    """Adds a detector's boxes: as objects where they pass, and as ignore regions where they do not."""

    data: Dataset
    thresholds: Thresholds
    new: list[str]  # categories to detect
    stored: list[str]  # categories whose boxes this detector wrote earlier
    detector: Callable[[], AnyDetector]

    def __call__(self, indices: Sequence[int], counts: LabelCounts) -> Iterator[Sample]:
        samples: Iterator[Sample]
        if self.new:
            counts.ran_model = True
            samples = map(self._with_detections, predict_boxes(self._scanner, indices), indices)
        else:
            samples = self.data.read(indices)
        for sample in samples:
            yield sample.with_scene(objects=self._judged(sample.scene.objects, counts))

    @cached_property
    def _scanner(self) -> DataScanner:
        return scanner_for(self.detector(), self.data, self.thresholds)

    def _with_detections(self, detected: DetectedSample, index: int) -> Sample:
        """Add those that the image has no box for yet, under whatever name."""
        sample, found, traits = detected
        existing = sample.scene.objects
        is_wanted = np.array([category in self.new for category in found.categories], np.bool_)
        found = found[is_wanted & ~(overlaps(found, existing) >= SAME_OBJECT).any(axis=1)]
        # In tiles of one scene an id stands for one object, so each tile numbers its own in a range of its own.
        first = max((index + 1) * IDS_PER_IMAGE if sample.scene.offset else 0, existing.ids.max(initial=-1) + 1)
        scan = {"settings": self.thresholds.scan, "image": {name: getattr(traits, name) for name in STORED_TRAITS}}
        found = replace(found, ids=first + np.arange(len(found)), evidence=column([{SCAN: scan}] * len(found)))
        return sample.with_scene(objects=Objects.concatenate([existing, found]))

    def _judged(self, objects: Objects, counts: LabelCounts) -> Objects:
        """Detections that pass are objects, and the others are ignore regions."""
        is_ours = np.array([category in self.new + self.stored for category in objects.categories], np.bool_)
        rows = is_ours & np.isfinite(objects.scores) & ~objects.is_cut
        found = objects[rows]
        verdict = self.thresholds.judge(found, list(found.categories), self._traits(found))
        for category in self.new + self.stored:
            own = found.categories == category
            passes, gated = verdict.passes[own], verdict.gated[own]
            if self.thresholds.can_label(category, BOX):
                counts.add(category, BOX, "written", int(passes.sum()))
                counts.add(category, BOX, "gated", int(gated.sum()))
                counts.add(category, BOX, "below_threshold", int((~passes & ~gated).sum()))
            else:
                counts.add(category, BOX, "uncertified", len(passes))
        counts.objects += len(found)
        flags = objects.flags.copy()
        flags[rows] = ["" if passed else UNCERTAIN for passed in verdict.passes]
        return replace(objects, flags=flags)

    def _traits(self, found: Objects) -> ImageTraits:
        """Of the image as it was scanned, now or in an earlier job. Format version 1 stored none."""
        traits = ImageTraits([], found[:0], None)
        for evidence in found.evidence:
            scan = stored_scan(evidence).get(SCAN, {})
            if (scan.get("settings") or self._first_scan) != (self.thresholds.scan or self._first_scan):
                cause = f"The boxes of {self.data.path} were found with other settings than these thresholds hold for"
                raise SlipError(f"{cause}. Label the data as it was before it had them.")
            traits = traits._replace(**scan.get("image", {}))
        return traits.with_detections(found, list(found.categories))

    @property
    def _first_scan(self) -> dict[str, Any]:
        return (self.thresholds.scan or {}) | FIRST_SCAN


def stored_scan(evidence: Any) -> dict[str, Any]:
    """The part of an object's evidence that tells how it was detected."""
    return {SCAN: evidence[SCAN]} if isinstance(evidence, dict) and SCAN in evidence else {}
