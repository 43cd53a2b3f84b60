"""How many independent labels the labels of some scenes are worth. docs/guarantees.md has the reasoning."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, ndtri, rel_entr

from slipcli.care.boundary import Counts, Floats

CORRELATION = 0.8  # of a Gaussian copula: errors within a scene are taken to agree this much, or as much as they do
PENALTIES = np.append(np.geomspace(1e-5, 12, 40), 100)  # the rates at which Chernoff's bound is tried
SCENE_LUCK = np.linspace(-8, 8, 161)  # in standard deviations
EXACT_SIZES = 32  # larger scenes are interpolated
IMAGINED_ERRORS = 5  # in crowded scenes, so that it takes several real errors to show where errors lie


@dataclass(frozen=True)
class SceneSums:
    """For labels in order of falling score: each (N,) field is about the first n + 1 of them."""

    sizes: Counts  # the labels so far in the scene of the nth
    wrong: Counts  # in all scenes
    scenes: Counts
    size_squares: Counts  # summed over the scenes, like the next two
    wrong_squares: Counts
    wrong_by_size: Counts

    @property
    def kept(self) -> Counts:
        return np.arange(1, len(self.sizes) + 1)

    @property
    def even_scenes(self) -> Floats:
        """How many scenes of one size would spread the labels as widely (Kish's effective number)."""
        return np.asarray(self.kept**2 / self.size_squares)


def sum_by_scene(is_wrong: NDArray[np.bool_], scenes: Counts) -> SceneSums:
    """For (N,) labels in order of falling score."""
    errors = is_wrong.astype(np.int64)
    sizes, wrong = _running_totals(np.ones_like(errors), scenes), _running_totals(errors, scenes)
    sizes_before, wrong_before = sizes - 1, wrong - errors
    return SceneSums(
        sizes,
        wrong=np.cumsum(errors),
        scenes=np.cumsum(sizes == 1),
        size_squares=np.cumsum(sizes**2 - sizes_before**2),
        wrong_squares=np.cumsum(wrong**2 - wrong_before**2),
        wrong_by_size=np.cumsum(wrong * sizes - wrong_before * sizes_before),
    )


def worth(sums: SceneSums, alpha: float) -> Floats:
    """(N,): how many independent labels, with the same share wrong, would speak as strongly against alpha."""
    if sums.sizes.max(initial=1) == 1:
        return sums.kept.astype(np.float64)
    return np.minimum(_worth_if_correlated(sums, alpha), _worth_as_observed(sums)) / crowding(sums) ** 2


def worth_if_all_right(sums: SceneSums, alpha: float) -> float:
    """Of all the labels together. It depends on the scenes' sizes alone."""
    log_chances = _log_moments(alpha, sums.sizes)[:, -1]
    return float(np.diff(log_chances)[sums.sizes - 1].sum() / log_chances[1])


def crowding(sums: SceneSums) -> float:
    """How much more crowded the scene of a wrong label is than that of any label; at least 1.

    Where crowded scenes are the bad ones, a sample that happens to lack them looks both better and surer than it is.
    """
    around_any = sums.size_squares[-1] / sums.kept[-1]
    size_cubes = (3.0 * sums.sizes * (sums.sizes - 1) + 1).sum()
    around_imagined = size_cubes / sums.size_squares[-1]  # were the chance of an error in proportion to the size
    around_wrong = (sums.wrong_by_size[-1] + IMAGINED_ERRORS * around_imagined) / (sums.wrong[-1] + IMAGINED_ERRORS)
    return max(float(around_wrong / around_any), 1)


def _worth_if_correlated(sums: SceneSums, alpha: float) -> Floats:
    """Chernoff's exponent for so few errors in correlated scenes, over that of one independent label."""
    log_moments = np.diff(_log_moments(alpha, sums.sizes), axis=0)[sums.sizes - 1].cumsum(axis=0)
    exponent = (-PENALTIES * sums.wrong[:, None] - log_moments).max(axis=1).clip(0)
    error = sums.wrong / sums.kept
    exponent_of_one = rel_entr(error, alpha) + rel_entr(1 - error, 1 - alpha)
    return np.asarray(exponent / np.maximum(exponent_of_one, 1e-12))


def _worth_as_observed(sums: SceneSums) -> Floats:
    """By how much the share wrong varies between scenes. With many scenes, this holds at any correlation."""
    error = sums.wrong / sums.kept
    between_scenes = sums.wrong_squares - 2 * error * sums.wrong_by_size + error**2 * sums.size_squares
    if_independent = sums.kept * error * (1 - error)
    design_effect = between_scenes / np.maximum(if_independent, 1e-12)
    return np.asarray(sums.kept / np.maximum(design_effect, 1))


def _log_moments(alpha: float, sizes: Counts) -> Floats:
    """(sizes, PENALTIES): log E exp(-penalty * errors), for a scene of each size from 0 to the largest or more."""
    return _log_moments_up_to(alpha, max(2 * EXACT_SIZES, 2 ** int(sizes.max(initial=1)).bit_length()))


@lru_cache(maxsize=32)
def _log_moments_up_to(alpha: float, largest: int) -> Floats:
    # Given its scene's luck, each label is wrong independently; over all scenes, with probability alpha.
    limit = (ndtri(alpha) - CORRELATION**0.5 * SCENE_LUCK) / (1 - CORRELATION) ** 0.5
    of_one_label = np.log(ndtr(-limit) + ndtr(limit) * np.exp(-PENALTIES[:, None]))
    density = np.exp(-(SCENE_LUCK**2) / 2)
    sizes = np.append(np.arange(EXACT_SIZES), np.geomspace(EXACT_SIZES, largest, EXACT_SIZES)).astype(np.float64)
    exact = logsumexp(sizes[:, None, None] * of_one_label, b=density / density.sum(), axis=2)
    return np.column_stack([np.interp(np.arange(largest + 1), sizes, column) for column in exact.T])


def _running_totals(counts: Counts, scenes: Counts) -> Counts:
    """Cumulative sums, each within its own scene."""
    order = np.argsort(scenes, kind="stable")
    running = np.cumsum(counts[order])
    scene_starts = np.searchsorted(scenes[order], scenes[order])
    totals = np.empty_like(counts)
    totals[order] = running - (running - counts[order])[scene_starts]
    return totals
