"""The Seed queue: the objects whose labels would teach the most."""

import numpy as np
from numpy.random import Generator

from slipcli.care.boundary import Counts
from slipcli.reviewing.parts import Embeddings
from slipcli.reviewing.suggesting import RIDGE, Suggester, ranks_within

MAX_CANDIDATES = 6000  # weighed for one grid, and drawn anew for the next
FIRST_SHORTLIST = 600  # with no label yet, varied ones are taken from so many
SHORTLIST = 1.25  # doubtful candidates for each place in a grid, of which varied ones are taken
RARE_SHARE = 0.125  # of a grid, for likely examples of the values that have the fewest labels
MAX_REMEMBERED = 400  # objects that were asked about, which new ones should differ from


def seed_grid(suggester: Suggester, waiting: Counts, size: int, random: Generator) -> Counts:
    """Up to `size` of the waiting positions, grouped by suggestion and likeness."""
    candidates = random.permutation(waiting)[:MAX_CANDIDATES]
    if len(tellable := candidates[~suggester.is_likely_unknown(candidates)]) >= size:
        candidates = tellable
    if len(candidates) > size:
        candidates = _most_telling(suggester, candidates, size, random)
    chain = candidates[_by_likeness(suggester.features(candidates))]
    return chain[np.argsort(suggester.chances(chain).argmax(axis=1), kind="stable")]


def _most_telling(suggester: Suggester, candidates: Counts, size: int, random: Generator) -> Counts:
    rare, shortlist = candidates[:0], candidates[:FIRST_SHORTLIST]
    if suggester.counts.any():
        chances = suggester.chances(candidates)
        rare = candidates[_likely_rare(chances, suggester.counts, int(RARE_SHARE * size), random)]
        doubtful = candidates[_doubtful_first(chances)]
        shortlist = doubtful[~np.isin(doubtful, rare)][: int(SHORTLIST * size)]
    seen = np.concatenate([rare, random.permutation(suggester.asked)[:MAX_REMEMBERED]])
    varied = _varied(suggester.features(shortlist), suggester.features(seen), size - len(rare))
    return np.concatenate([rare, shortlist[varied]])


def _likely_rare(chances: Embeddings, counts: Counts, size: int, random: Generator) -> list[int]:
    """Values with no label may not occur at all, so together they get the turns of one rare value."""
    turns = 1 / (counts + 4.0)
    turns[counts == 0] /= 2 * max((counts == 0).sum(), 1)
    taken: list[int] = []
    for choice in random.choice(len(counts), size, p=turns / turns.sum()):
        likelihood = chances[:, choice].copy()
        likelihood[taken] = -1
        taken.append(int(likelihood.argmax()))
    return taken


def _doubtful_first(chances: Embeddings) -> Counts:
    """The suggested values take turns, or the common ones would fill the grid."""
    runner_up, best = np.sort(chances, axis=1)[:, -2:].T
    order = np.argsort(best - runner_up, kind="stable")
    return order[np.argsort(ranks_within(chances.argmax(axis=1)[order]), kind="stable")]


def _varied(features: Embeddings, seen: Embeddings, size: int) -> list[int]:
    """Each in turn is the one whose label would most lower the regression's variance over all of them."""
    shared = features @ seen.T
    explained = shared @ np.linalg.solve(seen @ seen.T + RIDGE * np.eye(len(seen)), shared.T)
    covariance, taken = features @ features.T - explained, list[int]()
    for _ in range(size):
        gains = (covariance**2).sum(axis=0) / (covariance.diagonal() + RIDGE)
        gains[taken] = -1
        taken.append(best := int(gains.argmax()))
        covariance -= np.outer(covariance[best], covariance[best]) / (covariance[best, best] + RIDGE)
    return taken


def _by_likeness(features: Embeddings) -> list[int]:
    """Each is followed by the nearest of those that are left."""
    distances, chain = np.linalg.norm(features[:, None] - features, axis=2), [0][: len(features)]
    while len(chain) < len(features):
        distances[:, chain[-1]] = np.inf
        chain.append(int(distances[chain[-1]].argmin()))
    return chain
