"""Running the teacher over a data set."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slipcli.care.scene_gate import sharpness
from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.data.threads import in_threads
from slipcli.raster.base import Pixels
from slipcli.structures.objects import Objects
from slipcli.teacher.interface import AnyTeacher, Embeddings

BATCH_SIZES = {"cpu": 32, "cuda": 256, "mps": 64}
DECODING_THREADS = {"cpu": 1, "cuda": 8, "mps": 4}
CROPS_AHEAD = 128  # of one image; the rest are cut when they are needed
MAX_WAITING_SAMPLES = 64  # images with few objects must not pile up while a batch fills


class EmbeddedSample(NamedTuple):
    sample: Sample
    objects: Objects  # all of the sample's, spelled as in the teacher's dictionary
    rows: NDArray[np.intp]  # those embedded: whole objects, difficult or not, of a category that has attributes
    sharpness: float  # of the image around them
    embeddings: Embeddings


class _Decoded(NamedTuple):
    sample: Sample
    objects: Objects
    rows: NDArray[np.intp]
    sharpness: float


def embed_objects(teacher: AnyTeacher, data: Dataset, indices: Iterable[int]) -> Iterator[EmbeddedSample]:
    """One result per sample, in order. Each image is decoded once, ahead of need, and batches span images."""
    batch_size = BATCH_SIZES[teacher.device_type]
    waiting: deque[_Decoded] = deque()
    crops: list[Pixels] = []
    embedded: list[Embeddings] = []

    def embed_crops() -> None:
        if crops:
            embedded.extend(teacher.embed(np.stack(crops)))
            crops.clear()

    def completed() -> Iterator[EmbeddedSample]:
        while waiting and (count := len(waiting[0].rows)) <= len(embedded):
            embeddings = np.array(embedded[:count], np.float32).reshape(count, teacher.config.architecture.embed_dim)
            del embedded[:count]
            yield EmbeddedSample(*waiting.popleft(), embeddings)

    threads = DECODING_THREADS[teacher.device_type]
    for decoded, own_crops in in_threads(partial(_decode, teacher, data), data.read(indices), threads):
        waiting.append(decoded)
        for crop in own_crops:
            crops.append(crop)
            if len(crops) == batch_size:
                embed_crops()
        if len(waiting) >= MAX_WAITING_SAMPLES:
            embed_crops()
        yield from completed()
    embed_crops()
    yield from completed()


def _decode(teacher: AnyTeacher, data: Dataset, sample: Sample) -> tuple[_Decoded, Iterable[Pixels]]:
    objects = data.spelled(sample.scene, teacher.dictionary).objects
    has_attributes = np.array(list(map(teacher.dictionary.has_attributes, objects.categories)), bool)
    rows = np.flatnonzero(has_attributes & objects.is_whole)
    if not len(rows):
        return _Decoded(sample, objects, rows, 0.0), []
    image = sample.image()
    crops = (teacher.crop.cut(image, objects.boxes[[row]], objects.corners[[row]])[0] for row in rows)
    first_crops = list(islice(crops, CROPS_AHEAD))
    return _Decoded(sample, objects, rows, sharpness(image, objects.boxes[rows])), chain(first_crops, crops)
