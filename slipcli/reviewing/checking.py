"""The Check queue: a machine's labels and boxes, and the share of them that is wrong."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from slipcli.care.boundary import Counts, Floats
from slipcli.care.tally import Interval, interval
from slipcli.reviewing.catalogue import UNKNOWN, Question, Source
from slipcli.reviewing.labels import Known


class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    choice: int | None = None  # what the machine said
    lowest: float | None = None  # of its score
    highest: float | None = None
    is_sample: bool = False  # in random order, not the least sure first


class Estimate(NamedTuple):
    checked: int
    wrong: int
    unknown: int  # beside those checked
    interval: Interval | None


def machine_labels(question: Question, wanted: Filter, lots: Floats) -> Counts:
    """Positions in the question, in the order to ask. `lots` has a number for each, which no answer changes."""
    passes = question.sources == Source.MACHINE
    if wanted.choice is not None:
        passes &= question.given == wanted.choice
    if wanted.lowest is not None:
        passes &= question.scores >= wanted.lowest
    if wanted.highest is not None:
        passes &= question.scores <= wanted.highest
    positions = np.flatnonzero(passes)
    return positions[np.argsort((lots if wanted.is_sample else question.scores)[positions], kind="stable")]


def estimate(question: Question, known: Known, shuffled: Counts) -> Estimate:
    """From the sample's start up to its first gap. Past a gap, the answers may be of objects that were picked."""
    is_answered = (known.by_people | ~known.exists)[shuffled]
    sample = shuffled if is_answered.all() else shuffled[: is_answered.argmin()]
    told = sample[(known.choices[sample] != UNKNOWN) | ~known.exists[sample]]
    is_wrong = (known.choices[told] != question.given[told]) | ~known.exists[told]
    return Estimate(len(told), int(is_wrong.sum()), len(sample) - len(told), interval(is_wrong))
