"""Every object of a data set once, and the questions that can be asked about it."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from slipcli.care.boundary import Counts, Floats, Mask
from slipcli.care.draws import object_lots
from slipcli.data.answers import RIGHT, WRONG
from slipcli.reviewing.cache import Cache, logits_name
from slipcli.reviewing.parts import LABEL_SCORE, Arrays, Embeddings, ImageFacts, Part, read_thumbnail
from slipcli.structures.objects import DRAWN, REVIEW, TEACHER, Objects
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.names import fold

BLANK = -1  # in place of a choice: nothing is known
UNKNOWN = -2  # a person looked, and could not tell


class Source(IntEnum):
    """Of a label."""

    NOBODY = 0
    MACHINE = 1
    ANNOTATION = 2
    REVIEW = 3
    DRAW = 4


SOURCES = {None: Source.NOBODY, TEACHER: Source.MACHINE, REVIEW: Source.REVIEW, DRAWN: Source.DRAW}


@dataclass(frozen=True, eq=False)
class Question:
    """One dimension of one category, or whether a detector's boxes of that category are right. N objects."""

    category: str
    dimension: str | None  # None for the boxes
    choices: list[str]
    rows: Counts  # (N,) of the catalogue, rising
    given: Counts  # (N,) the choice that the data has without the answers, or BLANK
    sources: Counts  # (N,) of those
    scores: Floats  # (N,) a machine's, for the label or box that it wrote; else NaN
    logits: Embeddings | None = None  # (N, choices) of the teacher or CLIP

    def position(self, row: int) -> int | None:
        position = int(np.searchsorted(self.rows, row))
        return position if position < len(self.rows) and self.rows[position] == row else None


class Catalogue:
    """Its rows are all that the cache holds. An object in two tiles has two, and questions are about the first."""

    def __init__(self, cache: Cache) -> None:
        self.data, self.dictionary, self.key = cache.data, cache.dictionary, cache.key
        self._paths = list(cache.parts)
        parts = list(map(Part.read, self._paths))
        self.images = [image for part in parts for image in part.images]
        self._descriptions, self.arrays = self._joined(parts)
        self.questions = self._questions(cache.read_logits())

    @property
    def embeddings(self) -> Embeddings:
        return self.arrays["embedding"]

    @cached_property
    def units(self) -> Counts:
        """(rows,) equal within a scene."""
        return np.unique([image.unit for image in self.images], return_inverse=True)[1][self.arrays["image"]]

    @cached_property
    def is_new(self) -> Mask:
        """(rows,) whether each lies in a scene of which the teacher trained on no image."""
        trained = {image.unit for image in self.images if image.is_trained_on}
        return np.asarray(np.array([image.unit not in trained for image in self.images])[self.arrays["image"]])

    @cached_property
    def lots(self) -> Floats:
        fingerprints = [self.images[image].fingerprint for image in self.arrays["image"].tolist()]
        return object_lots(fingerprints, self.arrays["id"].tolist())

    def image(self, row: int) -> ImageFacts:
        return self.images[int(self.arrays["image"][row])]

    def thumbnail(self, row: int) -> bytes:
        return read_thumbnail(self._paths[self.arrays["part"][row]], *self.arrays["thumbnail"][row].tolist())

    def _joined(self, parts: list[Part]) -> tuple[Objects, Arrays]:
        images, descriptions = 0, list[Objects]()
        for number, part in enumerate(parts):
            part.arrays["image"] = part.arrays["image"] + images
            part.arrays["description"] = part.arrays["description"] + sum(map(len, descriptions))
            part.arrays["part"] = np.full(len(part.arrays["id"]), number)
            images += len(part.images)
            descriptions.append(self._spelled(part))
        names = {name for part in parts for name in part.arrays}
        arrays = {name: np.concatenate([_column(part, name) for part in parts]) for name in names}
        return Objects.concatenate(descriptions), arrays

    def _spelled(self, part: Part) -> Objects:
        examples = Objects.from_records([description | {"box": [0, 0, 1, 1]} for description in part.descriptions])
        name = f"{part.images[0].name}' or one after it, up to '{part.images[-1].name}" if part.images else ""
        return self.data.spelled(Scene(name, 0, 1, 1, examples), self.dictionary).objects

    def _questions(self, logits: Arrays) -> list[Question]:
        codes, is_whole, is_first = self.arrays["description"], self.arrays["is_whole"], self._first_sightings()
        scores, questions = self.arrays["score"], []
        # Annotation tools give a score of 1 to the boxes that people drew.
        has_detections = (scores < 1).any() or any("detector" in job for job in self.data.history)
        for category, dimensions in self.dictionary.categories.items():
            is_own = (self._descriptions.categories == category)[codes]
            rows = np.flatnonzero(is_own & is_whole & is_first)
            for dimension in dimensions if len(rows) else ():
                own_logits = logits.get(logits_name(category, dimension))
                asked = None if own_logits is None else own_logits[(is_whole & is_first)[is_own]]
                questions.append(self._about_dimension(category, dimension, rows, asked))
            if has_detections and len(rows := np.flatnonzero(is_own & is_first & np.isfinite(scores))):
                given, sources = np.where(is_whole[rows], 0, 1), np.full(len(rows), Source.MACHINE)
                questions.append(Question(category, None, [RIGHT, WRONG], rows, given, sources, scores[rows]))
        return questions

    def _about_dimension(self, category: str, dimension: str, rows: Counts, logits: Embeddings | None) -> Question:
        choices, codes = [*self.dictionary.categories[category][dimension], NONE], self.arrays["description"][rows]
        numbers = {choice: number for number, choice in enumerate(choices)}
        given = np.array([numbers.get(labels.get(dimension), BLANK) for labels in self._descriptions.attributes])
        sources = np.array([SOURCES.get(own.get(dimension), Source.ANNOTATION) for own in self._descriptions.origins])
        scores = self.arrays.get(LABEL_SCORE + fold(dimension), np.full(len(self.arrays["id"]), np.nan))
        return Question(category, dimension, choices, rows, given[codes], sources[codes], scores[rows], logits)

    def _first_sightings(self) -> Mask:
        wholes = np.unique([image.fingerprint for image in self.images], return_inverse=True)[1][self.arrays["image"]]
        ids, order = self.arrays["id"], np.lexsort((self.arrays["id"], wholes))
        is_first = np.ones(len(order), np.bool_)
        is_first[order[1:]] = (np.diff(wholes[order]) != 0) | (np.diff(ids[order]) != 0)
        return is_first


def _column(part: Part, name: str) -> np.ndarray:
    """Only the scores of machine labels may be lacking."""
    return part.arrays[name] if name in part.arrays else np.full(len(part.arrays["id"]), np.nan)
