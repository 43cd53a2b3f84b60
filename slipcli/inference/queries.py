"""What a user asks of a scene: prompts to search for, or a description of every object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from slipcli.care.thresholds import PLAUSIBLE, Thresholds
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.inference.answering import PromptEmbeddings, TileRegions, answer, identify, scores_of
from slipcli.structures.detections import Detections, best_of_each
from slipcli.structures.nms import Logits
from slipcli.structures.objects import Floats, Records, column
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import Prompt, atomic_prompts, parse_prompt, read_prompt

CONFIDENT = 0.5


@dataclass(frozen=True)
class Limits:
    min_score: float | None = None  # None: confident detections, or for a description all that `thresholds` certify
    max_detections: int | None = None  # per prompt and image
    thresholds: Thresholds | None = None


@dataclass(frozen=True, eq=False)
class Answer:
    """`found.prompts` counts through the inquiry's labels."""

    found: Detections
    values: dict[str, Records] = field(default_factory=dict)
    value_scores: dict[str, Floats] = field(default_factory=dict)


class Search:
    """Each prompt's detections, by prompt and falling score. An object may answer several prompts."""

    def __init__(self, detector: Detector, texts: Sequence[str], limits: Limits, *, free_text: bool) -> None:
        self.labels = list(dict.fromkeys(texts))
        self.min_score = CONFIDENT if limits.min_score is None else limits.min_score
        self._prompts = [_understand(text, detector, free_text=free_text) for text in self.labels]
        self._questions, self._limits = PromptEmbeddings(detector, self._prompts), limits
        asked = (part for prompt in self._prompts if isinstance(prompt, Prompt) for part in prompt.parts())
        self.untaught = [text for text in dict.fromkeys(map(str, asked)) if text in detector.config.untaught]
        self.untaught += [str(p) for p in self._prompts if isinstance(p, str) or p.category not in detector.categories]
        self._certifier = _Objects(detector, limits.thresholds) if limits.thresholds else None

    def respond(self, tiles: Iterable[TileRegions]) -> Answer:
        if self._certifier:
            found = self._among(self._certifier, tiles)
        else:
            found = answer(tiles, self._questions, self.min_score)
        return Answer(found[best_of_each(found.prompts, found.scores, self._limits.max_detections or len(found))])

    def _among(self, certifier: "_Objects", tiles: Iterable[TileRegions]) -> Detections:
        """Thresholds hold for objects of a category, so prompts choose among the certified objects of theirs."""
        objects, logits = certifier.find(tiles, self._questions, 0)
        fits = np.array([[isinstance(p, str) or p.category == name for p in self._prompts] for name in certifier.names])
        scores = scores_of(logits)
        rows, prompts = np.nonzero(fits[objects.prompts] & (scores >= self.min_score))
        return replace(objects[rows], scores=scores[rows, prompts], prompts=prompts)


class Description:
    """Each object once, best first, with its category and the best value of each of that category's dimensions."""

    def __init__(self, detector: Detector, limits: Limits) -> None:
        self.labels = detector.categories
        self.min_score = (0 if limits.thresholds else CONFIDENT) if limits.min_score is None else limits.min_score
        self._objects, self._limit = _Objects(detector, limits.thresholds), limits.max_detections
        prompts = atomic_prompts(detector.dictionary, self.labels)
        # As text, each value is scored by itself: values that are all capped by their category's score would tie.
        self._questions, self._is_capped = (
            PromptEmbeddings(detector, list(map(str, prompts))),
            detector.scoring == "weakest",
        )
        self._values = column([prompt.attributes[0][1] for prompt in prompts])
        self._columns: dict[tuple[int, str], list[int]] = {}
        for number, prompt in enumerate(prompts):
            self._columns.setdefault((self.labels.index(prompt.category), prompt.attributes[0][0]), []).append(number)
        self.untaught = [
            f"{self.labels[category]} {dimension}"
            for (category, dimension), numbers in self._columns.items()
            if all(str(prompts[number]) in detector.config.untaught for number in numbers)
        ]

    def respond(self, tiles: Iterable[TileRegions]) -> Answer:
        found, logits = self._objects.find(tiles, self._questions, self.min_score)
        kept = np.sort(best_of_each(found.prompts, found.scores, self._limit or len(found)))
        respond = Answer(found[kept])
        for (category, dimension), numbers in self._columns.items():
            rows = np.flatnonzero(respond.found.prompts == category)
            own = logits[kept[rows, None], numbers]
            values = respond.values.setdefault(dimension, np.full(len(kept), None))
            scores = respond.value_scores.setdefault(dimension, np.full(len(kept), np.nan))
            values[rows], scores[rows] = self._values[numbers][own.argmax(axis=1)], scores_of(own.max(axis=1))
            if self._is_capped:
                np.minimum(scores, respond.found.scores, out=scores)
        return respond


class _Objects:
    """Finds objects as calibration does, and keeps the certified ones if there are thresholds."""

    def __init__(self, detector: Detector, thresholds: Thresholds | None) -> None:
        self.names, self._thresholds = detector.categories, thresholds
        self._categories = PromptEmbeddings(detector, self.names)

    def find(
        self, tiles: Iterable[TileRegions], further: PromptEmbeddings, min_score: float
    ) -> tuple[Detections, Logits]:
        if self._thresholds is None:
            return identify(tiles, self._categories, further, min_score)
        found, logits = identify(tiles, self._categories, further, max(min_score, PLAUSIBLE))
        passes = np.zeros(len(found), np.bool_)
        for number, name in enumerate(self.names):
            own = found[rows := found.prompts == number]
            passes[rows] = self._thresholds.passes_box(name, own.scores, own.boxes[:, 2:] - own.boxes[:, :2])
        return found[passes], logits[passes]


def _understand(text: str, detector: Detector, *, free_text: bool) -> Prompt | str:
    if free_text and fold(text) and read_prompt(text, detector.dictionary)[1]:
        return text
    try:
        prompt = parse_prompt(text, detector.dictionary, keep_order=detector.keep_order)
    except SlipError as error:
        if not fold(text) or "Did you mean" in str(error):
            raise
        raise SlipError(f"{error} To encode other words as typed, pass --free-text; expect poor answers.") from None
    if prompt.category not in detector.categories and not free_text:
        raise SlipError(
            f"In the prompt '{text}', {prompt.category} is in the dictionary, but this model never trained on it, so "
            f"its scores would mean little. It knows {', '.join(detector.categories)}. To try anyway, pass --free-text."
        )
    return prompt
