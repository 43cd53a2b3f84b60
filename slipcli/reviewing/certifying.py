"""The Calibrate queue on a catalogue, which has to see the very objects that `slip care calibrate` will."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from slipcli.care.boundary import Counts
from slipcli.care.draws import UNASKED, UNDECIDED, Pool, can_be_examples, lots
from slipcli.care.scores import HAS_NONE
from slipcli.care.thresholds import Thresholds
from slipcli.reviewing.catalogue import UNKNOWN, Catalogue, Question, Source
from slipcli.reviewing.drawing import DrawQueue, Standing
from slipcli.reviewing.labels import Known
from slipcli.structures.instances import Instances
from slipcli.vocabulary.prompts import Prompt


class Goal(NamedTuple):
    """How the teacher will be calibrated."""

    settings: Thresholds
    gate: bool
    untaught: frozenset[str]  # prompts


class Certifier:
    """For one question."""

    def __init__(self, catalogue: Catalogue, question: Question, goal: Goal) -> None:
        units, is_annotated = catalogue.units[question.rows], question.sources == Source.ANNOTATION
        is_new = catalogue.is_new[question.rows]
        self._positions = np.flatnonzero(is_new & can_be_examples(units, is_annotated))
        self._none = len(question.choices) - 1
        is_oriented = not np.isnan(catalogue.arrays["corners"][catalogue.arrays["is_whole"]]).all()
        settings = goal.settings.model_copy(update={"oriented": is_oriented})
        self._queue = DrawQueue(_pool(catalogue, question, self._positions, goal), settings, gate=goal.gate)

    def standings(self, known: Known) -> list[Standing]:
        return self._queue.standings(self._truth(known))

    def waiting(self, known: Known) -> Counts:
        """Positions in the question, in the order to ask."""
        return self._positions[self._queue.next_rows(self._truth(known))]

    def is_drawn(self, position: int) -> bool:
        return position in self._positions[self._queue.drawn_rows]

    def _truth(self, known: Known) -> Counts:
        choices, sources = known.choices[self._positions], known.sources[self._positions]
        is_unasked = (sources != Source.ANNOTATION) & (sources != Source.DRAW)
        return np.select(
            [is_unasked, choices == UNKNOWN, choices == self._none], [UNASKED, UNDECIDED, HAS_NONE], choices
        )


def _pool(catalogue: Catalogue, question: Question, positions: Counts, goal: Goal) -> Pool:
    assert question.logits is not None and question.dimension is not None
    rows, arrays, values = question.rows[positions], catalogue.arrays, question.choices[:-1]
    prompts = {value: str(Prompt(question.category, ((question.dimension, value),))) for value in values}
    return Pool(
        question.category,
        question.dimension,
        values,
        matrix=softmax(question.logits[positions].astype(np.float64), axis=1)[:, :-1],
        truth=np.full(len(rows), UNASKED),
        admitted=np.ones(len(rows), np.bool_),
        scenes=catalogue.units[rows],
        objects=Instances(arrays["box"][rows], arrays["score"][rows], corners=arrays["corners"][rows]),
        embeddings=catalogue.embeddings[rows].astype(np.float16),
        untaught=frozenset(value for value in values if prompts[value] in goal.untaught),
        is_annotated=question.sources[positions] == Source.ANNOTATION,
        scene_lots=lots([image.unit for image in catalogue.images])[arrays["image"][rows]],
        object_lots=catalogue.lots[rows],
    )
