"""A detector's boxes for one piece of a data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from slipcli.care.scores import BOX
from slipcli.care.thresholds import Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.detector.model import Detector
from slipcli.labelling.counts import LabelCounts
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

    def __call__(self, indices: Sequence[int], counts: LabelCounts) -> Iterator[Sample]:
        for index, sample in zip(indices, self.data.read(indices), strict=True):
            objects = sample.scene.objects
            if self.new:
                counts.ran_model = True
                objects = Objects.concatenate([objects, self._detections(self.detector(), sample, index)])
            yield sample.with_scene(objects=self._judged(objects, counts))

    def _detections(self, detector: Detector, sample: Sample, index: int) -> Objects:
        """Those that the image has no box for yet, under whatever name."""
        found, existing = plausible_objects(detector, sample), sample.scene.objects
        is_new = [
            category in self.new and not (iou(box, existing.boxes) >= SAME_OBJECT).any()
            for box, category in zip(found.boxes, found.categories, strict=True)
        ]
        found = found[np.flatnonzero(is_new)]
        # In tiles of one scene an id stands for one object, so each tile numbers its own in a range of its own.
        first = max((index + 1) * IDS_PER_IMAGE if sample.scene.offset else 0, existing.ids.max(initial=-1) + 1)
        return replace(found, ids=first + np.arange(len(found)))

    def _judged(self, objects: Objects, counts: LabelCounts) -> Objects:
        """Detections that pass are objects, and the others are ignore regions."""
        flags = objects.flags.copy()
        for category in self.new + self.stored:
            rows = (objects.categories == category) & np.isfinite(objects.scores) & (flags != CUT)
            passes = self.thresholds.passes_box(category, objects.scores[rows], objects.sizes[rows])
            flags[rows] = ["" if passed else UNCERTAIN for passed in passes]
            if self.thresholds.can_label(category, BOX):
                gated = ~self.thresholds.admits(category, BOX, objects.boxes[rows], objects.scores[rows, None])
                counts.add(category, BOX, "written", int(passes.sum()))
                counts.add(category, BOX, "gated", int(gated.sum()))
                counts.add(category, BOX, "below_threshold", int((~passes & ~gated).sum()))
            else:
                counts.add(category, BOX, "uncertified", len(passes))
            counts.objects += len(passes)
        return replace(objects, flags=flags)
