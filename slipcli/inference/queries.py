"""What a user asks of a scene: prompts to search for, or a description of every object."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from slipcli.care.thresholds import PLAUSIBLE
from slipcli.detector.interface import AnyDetector
from slipcli.errors import SlipError, option
from slipcli.inference.answering import PromptEmbeddings, answer, identify, scores_of
from slipcli.inference.tiles import TileRegions
from slipcli.raster.base import Mask
from slipcli.structures.detections import Detections, best_of_each
from slipcli.structures.nms import Logits
from slipcli.structures.objects import Objects
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import Prompt, atomic_prompts, parse_prompt, read_prompt

CONFIDENT = 0.5
HAS_A_VALUE = 0.5  # of its object's score; below that, an object that may have none of the values gets none

Certify = Callable[[Detections], Mask]  # which of an image's objects to keep; their prompts are the model's categories


def check_score(min_score: float | None) -> None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise SlipError(f"{option('min_score', min_score)} is not a score. Give a number from 0 to 1.")


class Search:
    """Each prompt's detections, by prompt and falling score. An object may answer several prompts."""

    def __init__(
        self, detector: AnyDetector, texts: Sequence[str], min_score: float | None, *, free_text: bool
    ) -> None:
        self.labels, self.dimensions = list(dict.fromkeys(texts)), list[str]()
        self.min_score = CONFIDENT if min_score is None else min_score
        self._detector = detector
        self._prompts = [_understand(text, detector, free_text=free_text) for text in self.labels]
        self.embeddings = PromptEmbeddings(detector, self._prompts)
        self.categories = {None if isinstance(own, str) else own.category for own in self._prompts}
        self.guesses = [str(own) for own in self._prompts if isinstance(own, str) or _untaught(own, detector)]

    def respond(self, tiles: Iterable[TileRegions], certify: Certify | None = None) -> Objects:
        found = self._among_certified(tiles, certify) if certify else answer(tiles, self.embeddings, self.min_score)
        return found[best_of_each(found.prompts, found.scores, len(found))].named(self.labels)

    def _among_certified(self, tiles: Iterable[TileRegions], certify: Certify) -> Detections:
        """Thresholds hold for objects of a category, so prompts choose among the certified objects of theirs."""
        objects, logits = _identify(self._detector, tiles, self.embeddings, 0, certify)
        categories = self._detector.categories
        fits = np.array([[isinstance(p, str) or p.category == name for p in self._prompts] for name in categories])
        scores = scores_of(logits)
        rows, prompts = np.nonzero(fits[objects.prompts] & (scores >= self.min_score))
        return replace(objects[rows], scores=scores[rows, prompts], prompts=prompts)


class Description:
    """Each object once, best first, with its category and the best taught value of each of its dimensions."""

    def __init__(self, detector: AnyDetector, min_score: float | None, *, is_certified: bool) -> None:
        self.labels, self.guesses, self._detector = detector.categories, list[str](), detector
        self.categories = set(detector.categories)
        self.min_score = (0 if is_certified else CONFIDENT) if min_score is None else min_score
        prompts = [own for own in atomic_prompts(detector.dictionary, self.labels) if not _untaught(own, detector)]
        # Each value is scored by itself: values that are all capped by their category's score would tie.
        self._embeddings = PromptEmbeddings(detector, prompts, whole=True)
        self._columns: dict[tuple[str, str], dict[str, int]] = {}  # by category and dimension: each value's prompt
        for number, (category, ((dimension, value),)) in enumerate(prompts):
            self._columns.setdefault((category, dimension), {})[value] = number
        self.dimensions = list(dict.fromkeys(dimension for _, dimension in self._columns))

    def respond(self, tiles: Iterable[TileRegions], certify: Certify | None = None) -> Objects:
        """An object's `evidence` has the score of each of its values, by dimension."""
        found, logits = _identify(self._detector, tiles, self._embeddings, self.min_score, certify)
        objects = found.named(self.labels)
        objects.evidence[:] = [{} for _ in range(len(objects))]
        for (category, dimension), columns in self._columns.items():
            rows, values = np.flatnonzero(objects.categories == category), list(columns)
            own = logits[rows[:, None], list(columns.values())]
            scores = scores_of(own.max(axis=1))
            if self._detector.scoring == "weakest":
                scores = np.minimum(scores, objects.scores[rows])
            least = HAS_A_VALUE * self._detector.knows_none(category, dimension)
            for row, best, score in zip(rows, own.argmax(axis=1), scores.tolist(), strict=True):
                if score >= least * objects.scores[row]:
                    objects.attributes[row][dimension], objects.evidence[row][dimension] = values[best], score
        return objects


def _identify(
    detector: AnyDetector,
    tiles: Iterable[TileRegions],
    further: PromptEmbeddings,
    min_score: float,
    certify: Certify | None,
) -> tuple[Detections, Logits]:
    categories = PromptEmbeddings(detector, list(map(Prompt, detector.categories)))
    if certify is None:
        return identify(tiles, categories, further, min_score)
    found, logits = identify(tiles, categories, further, PLAUSIBLE)  # as calibration found them
    passes = certify(found) & (found.scores >= min_score)
    return found[passes], logits[passes]


def _untaught(prompt: Prompt, detector: AnyDetector) -> list[Prompt]:
    """Its parts that no training object had."""
    if prompt.category not in detector.categories:
        return [Prompt(prompt.category)]
    return [part for part in prompt.parts() if str(part) in detector.config.untaught]


def _understand(text: str, detector: AnyDetector, *, free_text: bool) -> Prompt | str:
    if free_text and fold(text) and read_prompt(text, detector.dictionary)[1]:
        return text
    anyway = f"To try it anyway, pass {option('free_text', True)}; the answers will be guesses."
    try:
        prompt = parse_prompt(text, detector.dictionary, keep_order=detector.keep_order)
    except SlipError as error:
        raise SlipError(f"{error} {anyway}" if fold(text) else str(error)) from None
    if not free_text and (parts := _untaught(prompt, detector)):
        problems = " ".join(_explain(part, detector) for part in parts)
        raise SlipError(f"In the prompt '{text}': {problems} {anyway}")
    return prompt


def _explain(untaught: Prompt, detector: AnyDetector) -> str:
    category = untaught.category
    if not untaught.attributes:
        return f"This model never trained on {category}. It knows {', '.join(detector.categories)}."
    ((dimension, value),) = untaught.attributes
    taught: dict[str, list[str]] = {}
    for prompt in atomic_prompts(detector.dictionary, [category]):
        if not _untaught(prompt, detector):
            taught.setdefault(prompt.attributes[0][0], []).append(prompt.attributes[0][1])
    shown = [dimension] if dimension in taught else list(taught)
    listed = ". ".join(f"{name}: {'; '.join(taught[name])}" for name in shown)
    known = f"Its taught values of {category} are, in {listed}." if taught else f"It was taught no value of {category}."
    return f"This model was never taught {value}. {known}"
