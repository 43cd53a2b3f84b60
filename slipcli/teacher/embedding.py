"""Running the teacher over a data set."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slipcli.care.scene_gate import sharpness
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.raster.base import Pixels
from slipcli.structures.objects import DIFFICULT, Objects
from slipcli.teacher.model import Embeddings, Teacher

BATCH_SIZES = {"cpu": 32, "cuda": 256}
MAX_WAITING_SAMPLES = 64  # images with few objects must not pile up while a batch fills


class EmbeddedSample(NamedTuple):
    sample: Sample
    objects: Objects  # all of the sample's, spelled as in the teacher's dictionary
    rows: NDArray[np.intp]  # those embedded: whole objects, difficult or not, of a category that has attributes
    sharpness: float  # of the image around them
    embeddings: Embeddings


def embed_objects(teacher: Teacher, data: Dataset, indices: Iterable[int]) -> Iterator[EmbeddedSample]:
    """One reading per sample, in order. Each image is decoded once, and crops are batched across images."""
    batch_size = BATCH_SIZES[teacher.device.type]
    waiting: deque[tuple[Sample, Objects, NDArray[np.intp], float]] = deque()
    crops: list[Pixels] = []
    embedded: list[Embeddings] = []

    def embed_crops() -> None:
        if crops:
            embedded.extend(teacher.embed(np.stack(crops)))
            crops.clear()

    def completed() -> Iterator[EmbeddedSample]:
        while waiting and (count := len(waiting[0][2])) <= len(embedded):
            embeddings = np.array(embedded[:count], np.float32).reshape(count, teacher.config.architecture.embed_dim)
            del embedded[:count]
            yield EmbeddedSample(*waiting.popleft(), embeddings)

    for index in indices:
        sample = data[index]
        objects = data.spelled(sample.scene, teacher.dictionary).objects
        has_attributes = np.array(list(map(teacher.dictionary.has_attributes, objects.categories)), bool)
        rows = np.flatnonzero(has_attributes & (~objects.ignore | (objects.flags == DIFFICULT)))
        image = sample.image() if len(rows) else None
        waiting.append((sample, objects, rows, sharpness(image, objects.boxes[rows]) if image else 0.0))
        if image:
            for row in rows:
                crops.extend(teacher.crop.cut(image, objects.boxes[row : row + 1]))
                if len(crops) == batch_size:
                    embed_crops()
        if len(waiting) >= MAX_WAITING_SAMPLES:
            embed_crops()
        yield from completed()
    embed_crops()
    yield from completed()
