"""One running review: what the page is shown, and what is done with its answers."""

from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from slipcli.care.boundary import Counts
from slipcli.care.thresholds import Thresholds
from slipcli.data.answers import Action, Answer
from slipcli.errors import SlipError
from slipcli.reviewing import panel, pictures
from slipcli.reviewing.catalogue import UNKNOWN, Catalogue, Question, Source
from slipcli.reviewing.certifying import Certifier, Goal
from slipcli.reviewing.checking import estimate, machine_labels
from slipcli.reviewing.labels import Known, Labels
from slipcli.reviewing.messages import GridRequest, KeyPress, Queue, Reply
from slipcli.reviewing.seeding import seed_grid
from slipcli.reviewing.suggesting import Suggester
from slipcli.structures.objects import DRAWN, REVIEW

GRID_SIZE = 32

Json = dict[str, Any]


class Session:
    """Safe to share between the server's threads.

    Args:
        catalogue: The objects.
        labels: Where answers go.
        goal: How the teacher will be calibrated, or None if there is no teacher.
        thresholds: An earlier calibration, to show beside the values.
    """

    def __init__(self, catalogue: Catalogue, labels: Labels, goal: Goal | None, thresholds: Thresholds | None) -> None:
        self.catalogue, self.labels, self._goal, self._thresholds = catalogue, labels, goal, thresholds
        self._lock, self._random = Lock(), np.random.default_rng(0)
        self._certifiers: dict[Question, Certifier] = {}
        self._grids: dict[str, tuple[Question, Counts]] = {}  # what each tab shows
        self._image = lru_cache(maxsize=2)(lambda position: catalogue.data[position].image())

    def overview(self) -> Json:
        with self._lock:
            questions = [panel.heading(own) | {"closed": self._closed(own)} for own in self.catalogue.questions]
        return {"name": self.catalogue.data.path.resolve().name, "key": self.catalogue.key, "questions": questions}

    def grid(self, request: GridRequest) -> Json:
        """A new grid, or the labels and counts for the one that the tab has."""
        with self._lock:
            question = self._question(request.question)
            if reason := self._closed(question).get(request.queue):
                raise SlipError(reason)
            known, result = self.labels.of(question), Json()
            if request.rows is None:
                positions, result["tiles"] = self._new_grid(question, known, request)
                result["standings"] = self._standings(question, known, request.queue)
            else:
                positions = np.array([self._position(question, row) for row in request.rows], np.int64)
            self._grids[request.tab] = question, positions
            if request.queue == "check":
                shuffled = machine_labels(question, request.filter, self.catalogue.lots[question.rows])
                sample = estimate(question, known, shuffled) if request.filter.is_sample else None
                result["check"] = panel.checked(known, shuffled, sample)
            answers = panel.answers(known, positions, is_blind=request.queue == "calibrate")
            return result | {"answers": answers, "counts": panel.counts(question, known, self.catalogue.units)}

    def record(self, press: KeyPress) -> None:
        """Returns once it is on the disk. The same press again changes nothing."""
        with self._lock:
            log = self.labels.log
            if press.name in log.actions:
                return
            if press.catalogue != self.catalogue.key:
                raise SlipError("This page is of other data, or of another teacher. Reload it.")
            answers = [self._answer(reply, press.queue) for reply in press.replies]
            self.labels.add(Action(name=press.name, answers=answers, undoes=press.undoes))

    def surroundings(self, row: int) -> bytes:
        position = self.catalogue.image(self._row(row)).position
        outline = self.catalogue.data[position].scene.objects.outlines[self.catalogue.arrays["row"][row]]
        return pictures.surroundings(self._image(position), outline)

    def _closed(self, question: Question) -> dict[str, str]:
        """Why not, for each queue that cannot ask this question."""
        reasons = {}
        if not (question.sources == Source.MACHINE).any():
            reasons["check"] = "No machine has labelled these. `slip care label` does that."
        if question.logits is None:
            reasons["seed"] = reasons["calibrate"] = "Only a machine's labels and boxes are being checked."
        elif self._goal is None:
            reasons["calibrate"] = "Calibration needs a teacher. Tune one on the seed, and run `slip review --teacher`."
        elif not self.catalogue.is_new[question.rows].any():
            reasons["calibrate"] = "The teacher trained on all of these scenes. Review scenes that were set aside."
        elif any(own.dimension is None for own in self.catalogue.questions):
            reasons["calibrate"] = "A detector made boxes here. Calibrate on boxes that people drew."
        return reasons

    def _new_grid(self, question: Question, known: Known, request: GridRequest) -> tuple[Counts, list[Json]]:
        on_show = [shown for own, shown in self._grids.values() if own is question]
        taken, is_open = np.concatenate([np.zeros(0, np.int64), *on_show]), known.exists & ~known.by_people
        if request.queue == "seed":
            waiting = np.flatnonzero(is_open & (known.sources == Source.NOBODY))
            free = waiting[~np.isin(waiting, taken)]
            suggester = Suggester(self.catalogue.embeddings, question, known)
            positions = seed_grid(suggester, free if len(free) else waiting, GRID_SIZE, self._random)
            chances = suggester.chances(positions)
            return positions, self._tiles(question, positions, chances.argmax(axis=1), chances.max(axis=1))
        if request.queue == "calibrate":
            others = [shown for tab, (own, shown) in self._grids.items() if own is question and tab != request.tab]
            waiting = _those_last(self._certifier(question).waiting(known), np.concatenate([taken[:0], *others]))
            positions = self._random.permutation(waiting[:GRID_SIZE])
            return positions, self._tiles(question, positions)
        waiting = machine_labels(question, request.filter, self.catalogue.lots[question.rows])
        waiting = waiting[is_open[waiting]]
        positions = (waiting if request.filter.is_sample else _those_last(waiting, taken))[:GRID_SIZE]
        positions = positions[np.argsort(question.given[positions], kind="stable")]
        return positions, self._tiles(question, positions, question.given[positions], question.scores[positions])

    def _tiles(self, question: Question, positions: Counts, *suggested: np.ndarray) -> list[Json]:
        boxes = self.labels.boxes_of(question)
        tiles = [panel.tile(self.catalogue, row, boxes) for row in question.rows[positions].tolist()]
        for tile, choice, score in zip(tiles, *suggested, strict=True) if suggested else ():
            tile |= {"suggestion": int(choice), "score": None if np.isnan(score) else float(score)}
        return tiles

    def _standings(self, question: Question, known: Known, queue: Queue) -> list[Json]:
        if self._thresholds and question.category in self._thresholds.thresholds and queue != "calibrate":
            return panel.calibrated(question, self._thresholds)
        if self._goal is None or "calibrate" in self._closed(question):
            return []
        return [panel.drawn(one, self._goal.settings) for one in self._certifier(question).standings(known)]

    def _answer(self, reply: Reply, queue: Queue) -> Answer:
        question = self._question(reply.question)
        position = self._position(question, reply.row)
        if question.sources[position] == Source.ANNOTATION or (reply.choice or 0) >= len(question.choices):
            raise SlipError("No queue offers that answer. Reload the page.")
        is_blind = queue == "calibrate" and queue not in self._closed(question)
        origin = DRAWN if is_blind and self._certifier(question).is_drawn(position) else REVIEW
        return self.labels.answer(question, reply.row, UNKNOWN if reply.choice is None else reply.choice, origin)

    def _certifier(self, question: Question) -> Certifier:
        assert self._goal is not None
        if question not in self._certifiers:
            self._certifiers[question] = Certifier(self.catalogue, question, self._goal)
        return self._certifiers[question]

    def _question(self, number: int) -> Question:
        if number >= len(self.catalogue.questions):
            raise SlipError(f"There is no question {number}. Reload the page.")
        return self.catalogue.questions[number]

    def _position(self, question: Question, row: int) -> int:
        if (position := question.position(row)) is None:
            raise SlipError(f"Object {row} is no {question.category}. Reload the page.")
        return position

    def _row(self, row: int) -> int:
        if row >= len(self.catalogue.arrays["id"]):
            raise SlipError(f"There is no object {row}. Reload the page.")
        return row


def _those_last(positions: Counts, taken: Counts) -> Counts:
    """So that two tabs do not ask the same while there is anything else."""
    return positions[np.argsort(np.isin(positions, taken), kind="stable")]
