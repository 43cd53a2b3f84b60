"""Questions, tiles and counts in the form that the page shows."""

from base64 import b64encode
from typing import Any

import numpy as np

from slipcli.care import wording
from slipcli.care.boundary import Counts, fewest_examples
from slipcli.care.scores import BOX
from slipcli.care.thresholds import Thresholds
from slipcli.reviewing.catalogue import UNKNOWN, Catalogue, Question, Source
from slipcli.reviewing.checking import Estimate
from slipcli.reviewing.drawing import Standing
from slipcli.reviewing.labels import Known

Json = dict[str, Any]


def heading(question: Question) -> Json:
    return {"category": question.category, "dimension": question.dimension, "choices": question.choices}


def tile(catalogue: Catalogue, row: int, boxes: Question | None) -> Json:
    box = catalogue.arrays["box"][row]
    return {
        "row": row,
        "image": catalogue.image(row).name,
        "thumbnail": b64encode(catalogue.thumbnail(row)).decode(),  # a request for each would take longer than the grid
        "size": (box[2:] - box[:2]).round().tolist(),
        "outline": catalogue.arrays["outline"][row].tolist(),
        "isDetected": boxes is not None and boxes.position(row) is not None,
    }


def answers(known: Known, positions: Counts, *, is_blind: bool) -> list[int | str | None]:
    """A person's, for each tile. A draw must not show what was said with a suggestion in view."""
    is_answered = known.sources == Source.DRAW if is_blind else known.by_people

    def answer(position: int) -> int | str | None:
        if not known.exists[position]:
            return "rejected"
        if not is_answered[position]:
            return None
        return "unknown" if known.choices[position] == UNKNOWN else int(known.choices[position])

    return list(map(answer, positions.tolist()))


def counts(question: Question, known: Known, units: Counts) -> Json:
    told, choices = known.exists & known.by_people, range(len(question.choices))
    chosen, scenes = known.choices[told], units[question.rows[told]]
    return {
        "labels": [int((chosen == choice).sum()) for choice in choices],
        "scenes": [len(np.unique(scenes[chosen == choice])) for choice in choices],
        "unknown": int((chosen == UNKNOWN).sum()),
        "answered": int(told.sum()),
        "objects": int(known.exists.sum()),
    }


def checked(known: Known, positions: Counts, sample: Estimate | None) -> Json:
    left = int((known.exists & ~known.by_people)[positions].sum())
    return {"matching": len(positions), "left": left, "sample": sample and sample._asdict()}


def drawn(standing: Standing, settings: Thresholds) -> Json:
    """How far one value's draws have come."""
    fewest = fewest_examples(settings.alpha, settings.confidence)
    is_scarce = standing.scenes < fewest
    texts = {
        "certified": "certified",
        "drawing": f"{standing.answered} of {standing.planned} draws",
        "untaught": "not taught",
        "few scenes": f"in {standing.scenes} scenes, " + (f"needs {fewest}" if is_scarce else "needs more"),
        "too wrong": "too many errors",
    }
    shares = {"certified": 1.0, "drawing": standing.answered / max(standing.planned, 1)}
    return {"state": standing.state, "text": texts[standing.state], "share": shares.get(standing.state)}


def calibrated(question: Question, thresholds: Thresholds) -> list[Json]:
    """What an earlier calibration found for each value."""
    values = question.choices[:-1] if question.dimension else [question.category]
    entries = [thresholds.entry(question.category, question.dimension or BOX, value) for value in values]
    return [
        {"state": "certified" if entry.guaranteed else "open", "text": wording.status(entry), "share": None}
        for entry in entries
    ]
