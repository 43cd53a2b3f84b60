"""The gate: an object unlike those of the calibration set is outside the guarantee, and gets no label."""

import base64
import math
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from slipcli.care.boundary import Counts, Floats, Mask

StoredEmbeddings = NDArray[np.float16]  # as they are stored, so that stored and fresh ones meet the same gate

MAX_REFERENCES = 256
NEIGHBOURS = 3
SHARE_ADMITTED = 0.98
SIZE_MARGIN = 0.9  # one value has few examples, so its smallest is not taken to the pixel
CHUNK = 4096


def to_text(embedding: StoredEmbeddings) -> str:
    return base64.b64encode(embedding.astype("<f2").tobytes()).decode()


def from_text(text: str) -> StoredEmbeddings:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f2")


class Gate(BaseModel):
    """The lengths and looks of one category's calibration objects."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    smallest: float  # an object's length, in pixels
    largest: float
    smallest_by_value: dict[int, float] = {}  # of the objects that score highest for the value at this position
    max_distance: float | None = None  # mean cosine distance to the nearest references
    references: list[str] = []  # embeddings of calibration objects

    @model_validator(mode="after")
    def _decodes(self) -> Self:
        if self.max_distance is not None and self._references.ndim != 2:
            raise ValueError("max_distance needs references")
        return self

    @cached_property
    def _references(self) -> NDArray[np.float32]:
        return np.array([from_text(text) for text in self.references], np.float32)

    def fits(self, lengths: Floats) -> Mask:
        return ~((lengths < self.smallest) | (lengths > self.largest))  # a missed object has no box, and still counts

    def resembles(self, embeddings: StoredEmbeddings) -> Mask:
        if self.max_distance is None:
            return np.ones(len(embeddings), np.bool_)
        return _distances(embeddings, self._references) <= self.max_distance

    def admits(self, lengths: Floats, scores: Floats, embeddings: StoredEmbeddings | None) -> Mask:
        least = np.array([self.smallest_by_value.get(column, 0) for column in range(scores.shape[1])])
        admitted: Mask = self.fits(lengths) & ~(lengths < least[scores.argmax(axis=1)])
        return admitted if embeddings is None else admitted & self.resembles(embeddings)


def size_gate(lengths: Floats) -> Gate:
    return Gate(smallest=lengths.min(), largest=lengths.max())


def fit_gate(lengths: Floats, scores: Floats, embeddings: StoredEmbeddings, scenes: Counts) -> tuple[Gate, Mask]:
    """A gate around these objects, and which of them it would admit if their scene were new. No label is read."""
    gate, tops = size_gate(lengths), scores.argmax(axis=1)
    gate.smallest_by_value = {top: SIZE_MARGIN * float(lengths[tops == top].min()) for top in np.unique(tops).tolist()}
    if len(lengths) == 1:
        return gate, np.ones(1, np.bool_)
    chosen = np.unique(np.linspace(0, len(lengths) - 1, MAX_REFERENCES).round().astype(np.int64))
    groups = scenes if len(np.unique(scenes[chosen])) > 1 else np.arange(len(lengths))
    distances = _distances(embeddings, embeddings[chosen].astype(np.float32), (groups, groups[chosen]))
    rank = min(math.ceil((len(lengths) + 1) * SHARE_ADMITTED), len(lengths))
    limit = float(np.sort(distances)[rank - 1])
    references = [to_text(embedding) for embedding in embeddings[chosen]]
    return gate.model_copy(update={"max_distance": limit, "references": references}), distances <= limit


def _distances(
    embeddings: StoredEmbeddings, references: NDArray[np.float32], groups: tuple[Counts, Counts] | None = None
) -> Floats:
    """To the nearest references, leaving out those of an object's own group."""
    distances = np.empty(len(embeddings))
    for start in range(0, len(embeddings), CHUNK):
        rows = slice(start, start + CHUNK)
        to_each = 1 - embeddings[rows].astype(np.float32) @ references.T
        if groups is not None:
            to_each[groups[0][rows, None] == groups[1]] = np.nan
        distances[rows] = np.nanmean(np.sort(to_each, axis=1)[:, :NEIGHBOURS], axis=1)
    return distances
