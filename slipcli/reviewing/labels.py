"""What is known of each object now: the data's labels, with the answers on top."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slipcli.care.boundary import Counts, Mask
from slipcli.data.answers import WRONG, Action, Answer, AnswerLog
from slipcli.data.reviewed import find_object, image_key, undecided_draws
from slipcli.reviewing.catalogue import SOURCES, UNKNOWN, Catalogue, Question, Source
from slipcli.vocabulary.names import fold


@dataclass
class Known:
    """For the N objects of one question."""

    choices: Counts  # (N,) or BLANK or UNKNOWN
    sources: Counts  # (N,)
    exists: Mask  # (N,) false where a person rejected the box

    @property
    def by_people(self) -> Mask:
        return np.asarray(self.sources >= Source.ANNOTATION)


class _Placed(NamedTuple):
    question: Question
    position: int
    choice: int
    source: Source


class Labels:
    def __init__(self, catalogue: Catalogue, log: AnswerLog) -> None:
        self._catalogue, self.log = catalogue, log
        self._questions = {(fold(own.category), fold(own.dimension or "")): own for own in catalogue.questions}
        self._placed: dict[str, list[_Placed]] = {}  # by action
        self._known: dict[Question, Known] = {}

    def of(self, question: Question) -> Known:
        if question not in self._known:
            self._known[question] = self._replayed(question)
        return self._known[question]

    def boxes_of(self, question: Question) -> Question | None:
        """The question about the same category's boxes, if a detector made any."""
        return self._questions.get((fold(question.category), ""))

    def answer(self, question: Question, row: int, choice: int, origin: str) -> Answer:
        image, arrays = self._catalogue.image(row), self._catalogue.arrays
        return Answer(
            image=image.name,
            fingerprint=image.fingerprint,
            id=int(arrays["id"][row]),
            box=arrays["box"][row].tolist(),
            category=question.category,
            dimension=question.dimension,
            value=None if choice == UNKNOWN else question.choices[choice],
            origin=origin,
        )

    def add(self, action: Action) -> None:
        self.log.add(action)
        self._known.clear()

    def _replayed(self, question: Question) -> Known:
        known = Known(question.given.copy(), question.sources.copy(), np.ones(len(question.rows), np.bool_))
        for position in self._earlier_unknowns(question):
            known.choices[position], known.sources[position] = UNKNOWN, Source.DRAW
        for action in self.log.standing:
            if action.name not in self._placed:
                self._placed[action.name] = list(filter(None, map(self._place, action.answers)))
            for placed in self._placed[action.name]:
                if placed.question is question:
                    known.choices[placed.position], known.sources[placed.position] = placed.choice, placed.source
        if (boxes := self.boxes_of(question)) and boxes is not question:
            verdicts = self.of(boxes)
            is_gone = verdicts.by_people & np.isin(verdicts.choices, [boxes.choices.index(WRONG), UNKNOWN])
            known.exists = ~np.isin(question.rows, boxes.rows[is_gone])
        return known

    def _place(self, answer: Answer) -> _Placed | None:
        """None if the data or the dictionary no longer has what it is about."""
        question, arrays = (
            self._questions.get((fold(answer.category), fold(answer.dimension or ""))),
            self._catalogue.arrays,
        )
        rows = self._rows_by_image.get(image_key(self._catalogue.data, answer.image, answer.fingerprint), [])
        if question is None or not rows:
            return None
        positions = np.searchsorted(question.rows, rows).clip(max=len(question.rows) - 1)
        positions = positions[question.rows[positions] == rows]
        own, is_tile = question.rows[positions], self._catalogue.image(rows[0]).is_tile
        found = find_object(answer, arrays["id"][own], arrays["box"][own], is_tile=is_tile)
        spellings = list(map(fold, question.choices))
        if found is None or (answer.value is not None and fold(answer.value) not in spellings):
            return None
        choice = UNKNOWN if answer.value is None else spellings.index(fold(answer.value))
        return _Placed(question, int(positions[found]), choice, SOURCES[answer.origin])

    def _earlier_unknowns(self, question: Question) -> list[int]:
        """Draws that could not be told before the data was split, merged or exported."""
        undecided, ids = self._undecided, self._catalogue.arrays["id"]
        if not any(dimension == question.dimension for *_, dimension in undecided):
            return []
        blanks = np.flatnonzero(question.sources != Source.DRAW).tolist()
        keys = ((self._catalogue.image(row).fingerprint, ids[row], question.dimension) for row in question.rows[blanks])
        return [position for position, key in zip(blanks, keys, strict=True) if key in undecided]

    @cached_property
    def _undecided(self) -> set[tuple[str, int, str]]:
        return undecided_draws(self._catalogue.data)

    @cached_property
    def _rows_by_image(self) -> dict[str, list[int]]:
        catalogue, rows = self._catalogue, dict[str, list[int]]()
        starts = np.searchsorted(catalogue.arrays["image"], np.arange(len(catalogue.images) + 1)).tolist()
        for image, start, end in zip(catalogue.images, starts, starts[1:], strict=False):
            rows.setdefault(image_key(catalogue.data, image.name, image.fingerprint), []).extend(range(start, end))
        return rows
