"""What a model makes of one sample. Calibration and labelling share it, so that they see the same scores."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from slipcli.care.gate import StoredEmbeddings
from slipcli.care.scene_gate import ImageTraits
from slipcli.care.thresholds import AUTO, PLAUSIBLE, SCAN_OPTIONS, Thresholds
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.detector.interface import AnyDetector
from slipcli.inference.answering import find_objects
from slipcli.inference.samples import DataScanner
from slipcli.inference.sliding_window import SlidingWindow
from slipcli.structures.objects import Objects
from slipcli.teacher.embedding import EmbeddedSample
from slipcli.teacher.interface import AnyTeacher
from slipcli.vocabulary.dictionary import Dictionary


class Prediction(NamedTuple):
    """What a teacher makes of one object."""

    embedding: StoredEmbeddings
    scores: dict[str, list[float]]  # for each dimension, a probability for each of the dictionary's values
    sharpness: float  # of its image


class DetectedSample(NamedTuple):
    sample: Sample
    found: Objects  # all that is plausible
    traits: ImageTraits


def predict_attributes(teacher: AnyTeacher, embedded: EmbeddedSample) -> Iterator[tuple[int, Prediction]]:
    """For each row that was read. The temperature is the one learned in tuning, so it costs no calibration label."""
    categories = embedded.objects.categories[embedded.rows]
    for category in dict.fromkeys(categories):
        embeddings = embedded.embeddings[categories == category]
        logits = teacher.logits(embeddings, category)
        # What "none of these" takes is left out, so that every value of such an object scores low.
        scores = {
            dimension: softmax(logits[dimension].astype(np.float64), axis=1)[:, : len(values)].tolist()
            for dimension, values in teacher.dictionary.categories[category].items()
        }
        for position, row in enumerate(embedded.rows[categories == category].tolist()):
            own = {dimension: part[position] for dimension, part in scores.items()}
            yield row, Prediction(embeddings[position].astype(np.float16), own, embedded.sharpness)


def traits_of(objects: Objects, found: dict[int, Prediction], dictionary: Dictionary) -> ImageTraits:
    categories = [dictionary.category(objects.categories[row]) for row in found]
    return ImageTraits(categories, objects[list(found)], min((one.sharpness for one in found.values()), default=None))


def scanner_for(detector: AnyDetector, data: Dataset, thresholds: Thresholds) -> DataScanner:
    """One that scans as these thresholds were calibrated."""
    given: dict[str, Any] = thresholds.scan or {}
    window = SlidingWindow(detector, **{name: given[name] for name in SCAN_OPTIONS if given.get(name, AUTO) != AUTO})
    thresholds.require_scan(window.settings(), "The thresholds file")
    return DataScanner(window, data, is_like_training=thresholds.scans_like_training)


def predict_boxes(scanner: DataScanner, indices: Iterable[int]) -> Iterator[DetectedSample]:
    for scanned in scanner.scan(indices):
        found = find_objects(scanner.window.detector, scanned.tiles, PLAUSIBLE).rounded()
        with scanned.sample.raster() as raster:
            traits = ImageTraits.of_scan(found, list(found.categories), raster, scanned.scale)
        yield DetectedSample(scanned.sample, found, traits)
