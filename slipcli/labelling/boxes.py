"""A detector's boxes for one piece of a data set."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from slipcli.care.scores import BOX
from slipcli.care.thresholds import Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.detector.model import Detector
from slipcli.labelling.predictions import plausible_objects
from slipcli.structures.boxes import iou
from slipcli.structures.objects import CUT, UNCERTAIN, Objects

SAME_OBJECT = 0.5  # IoU
IDS_PER_IMAGE = 2**20


@dataclass(frozen=True)
class BoxLabeller:
    data: Dataset
    thresholds: Thresholds
    new: list[str]  # categories to detect
    stored: list[str]  # categories whose boxes this detector wrote earlier
    detector: Callable[[], Detector]

    def __call__(self, indices: range, counts: Counter[str]) -> Iterator[Sample]:
        for index in indices:
            sample = self.data[index]
            objects = sample.scene.objects
            if self.new:
                counts["scanned"] += 1
                objects = Objects.concatenate([objects, self._detections(sample, index)])
            yield sample.with_scene(objects=self._judged(objects, counts))

    def _detections(self, sample: Sample, index: int) -> Objects:
        """Those that the image has no box for yet, under whatever name."""
        found, existing = plausible_objects(self.detector(), sample), sample.scene.objects
        is_new = [
            category in self.new and not (iou(box, existing.boxes) >= SAME_OBJECT).any()
            for box, category in zip(found.boxes, found.categories, strict=True)
        ]
        found = found[np.flatnonzero(is_new)]
        # In tiles of one scene an id stands for one object, so each tile numbers its own in a range of its own.
        first = max((index + 1) * IDS_PER_IMAGE if sample.scene.offset else 0, existing.ids.max(initial=-1) + 1)
        return replace(found, ids=first + np.arange(len(found)))

    def _judged(self, objects: Objects, counts: Counter[str]) -> Objects:
        """Detections that pass are objects, and the others are ignore regions."""
        flags = objects.flags.copy()
        for category in self.new + self.stored:
            rows = (objects.categories == category) & np.isfinite(objects.scores) & (flags != CUT)
            passes = self.thresholds.passes_box(category, objects.scores[rows], objects.sizes[rows])
            flags[rows] = ["" if passed else UNCERTAIN for passed in passes]
            if self.thresholds.can_label(category, BOX):
                gated = ~self.thresholds.admits(category, BOX, objects.boxes[rows], objects.scores[rows, None])
                outcomes = {"written": passes, "gated": gated, "below_threshold": ~passes & ~gated}
            else:
                outcomes = {"uncertified": ~passes}
            counts.update({f"{outcome}+{category}+{BOX}": int(hits.sum()) for outcome, hits in outcomes.items()})
            counts["objects"] += len(passes)
        return replace(objects, flags=flags)
