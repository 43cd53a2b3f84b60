"""Suggestions that learn from each answer."""

import numpy as np
from scipy.special import softmax

from slipcli.care.boundary import Counts, Mask
from slipcli.reviewing.catalogue import UNKNOWN, Question
from slipcli.reviewing.labels import Known
from slipcli.reviewing.parts import Embeddings

RIDGE = 0.1  # for features whose mean squared length is 1
SHARPNESS = 8.0  # turns the regression's scores, which aim at 0 and 1, into rough chances
UNKNOWN_LIMIT = 0.5  # of a second regression, which aims at 1 for "unknown"
MAX_EXAMPLES = 2000  # so that a refit takes milliseconds
TYPICAL_OBJECTS = 1000  # enough to find the embeddings' centre and spread


class Suggester:
    """A ridge regression from embeddings to people's labels, which corrects the opinion of CLIP or the teacher.

    Positions are those of the question's objects.
    """

    def __init__(self, embeddings: Embeddings, question: Question, known: Known) -> None:
        assert question.logits is not None
        self._embeddings, self._rows, self._logits = embeddings, question.rows, question.logits
        typical = embeddings[self._rows[:: max(len(self._rows) // TYPICAL_OBJECTS, 1)]]
        self._centre, self._spread = typical.mean(axis=0), max(float(np.sqrt(typical.var(axis=0).sum())), 1e-6)
        self.asked = np.flatnonzero(known.exists & known.by_people)
        told = self.asked[known.choices[self.asked] >= 0]
        self.counts = np.bincount(known.choices[told], minlength=len(question.choices))
        examples = told[np.argsort(ranks_within(known.choices[told]), kind="stable")[:MAX_EXAMPLES]]  # rare ones stay
        agreements = int((self.opinion(examples).argmax(axis=1) == known.choices[examples]).sum())
        self._trust = ((agreements + 1) / (len(examples) + 1)) ** 2  # near 1 for a good teacher, and low for CLIP
        self._weights = self._fitted(examples, known.choices[examples]) if len(examples) else None
        self._sampled = self.asked[:: max(len(self.asked) // MAX_EXAMPLES, 1)]
        self._is_unknown = known.choices[self._sampled] == UNKNOWN

    def features(self, positions: Counts) -> Embeddings:
        """(N, D)"""
        return np.asarray((self._embeddings[self._rows[positions]] - self._centre) / self._spread)

    def opinion(self, positions: Counts) -> Embeddings:
        """(N, choices) the model's own chances."""
        return np.asarray(softmax(self._logits[positions], axis=1)) if len(positions) else self._logits[:0]

    def chances(self, positions: Counts) -> Embeddings:
        """(N, choices)"""
        if self._weights is None or not len(positions):
            return self.opinion(positions)
        correction = self.features(positions) @ self._weights[:-1] + self._weights[-1]
        return np.asarray(softmax(SHARPNESS * (self._trust * self.opinion(positions) + correction), axis=1))

    def is_likely_unknown(self, positions: Counts) -> Mask:
        """(N,) like objects that the person could not tell, which would else stay the most doubtful for ever."""
        if not self._is_unknown.any():
            return np.zeros(len(positions), np.bool_)
        features = self.features(self._sampled)
        weights = _ridge(features, self._is_unknown[:, None].astype(np.float32), np.ones(len(features), np.float32))
        return np.asarray((self.features(positions) @ weights[:-1] + weights[-1])[:, 0] > UNKNOWN_LIMIT)

    def _fitted(self, examples: Counts, choices: Counts) -> Embeddings:
        residuals = np.eye(len(self.counts), dtype=np.float32)[choices] - self._trust * self.opinion(examples)
        balance = np.bincount(choices)[choices].astype(np.float32) ** -0.5
        return _ridge(self.features(examples), residuals, balance / balance.mean())


def _ridge(features: Embeddings, targets: Embeddings, weights: Embeddings) -> Embeddings:
    """(D + 1, targets), with the intercept last."""
    padded = np.pad(features, [(0, 0), (0, 1)], constant_values=1)
    weighted = padded * weights[:, None]
    gram = weighted.T @ padded + RIDGE * np.eye(padded.shape[1], dtype=np.float32)
    return np.asarray(np.linalg.solve(gram, weighted.T @ targets))


def ranks_within(groups: Counts) -> Counts:
    """(N,) how many before each are of its group."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
