"""The statistics of the Calibrate queue, in seeded simulations."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binom, chisquare

from slipcli.care.calibration import calibrated, checked_settings
from slipcli.care.draws import UNASKED, UNDECIDED, plan_rounds
from slipcli.reviewing.drawing import DrawQueue
from tests.review.simulation import SETTINGS, broken_promises, pool_of, worked_through


def perfect(scenes, size, seed=0):
    scene, random = np.repeat(np.arange(scenes), size), np.random.default_rng(seed)
    return pool_of(random.random(len(scene)), np.ones(len(scene), bool), scene, random)


def entry(pool, truth):
    return calibrated(SETTINGS, [replace(pool, truth=truth)], gate=False)[0].entry("Thing", "Kind", "A")


@pytest.mark.parametrize(
    "world", [("1", "even", 0, 600), ("log-normal", "root of size", 0.8, 300), ("20", "even", 0.5, 60)], ids=str
)
def test_the_promise_holds_when_the_error_is_just_over_alpha(world):
    assert broken_promises(*world, draws=80) <= binom.ppf(0.95, 80, 0.1)


def test_looking_after_every_answer_would_break_the_promise():
    """So the simulation can tell a valid way of stopping from the obvious one."""
    assert broken_promises("1", "even", 0, 600, draws=40, is_peeking=True) > binom.ppf(0.95, 40, 0.1)


def test_every_candidate_has_the_same_chance_whatever_its_scene_and_score():
    sizes = np.tile([1, 1, 2, 4, 12], 60)
    scene, drawn = np.repeat(np.arange(len(sizes)), sizes), np.zeros(sizes.sum())
    for seed in range(40):
        pool = pool_of(np.arange(len(scene)) % 7, np.ones(len(scene), bool), scene, np.random.default_rng(seed))
        drawn[plan_rounds(pool, 0.1, 0.9)[0][0]] += 1
    for groups in (np.unique(sizes[scene], return_inverse=True)[1], np.arange(len(scene)) % 7):
        assert chisquare(np.bincount(groups, drawn), np.bincount(groups) * drawn.mean()).pvalue > 0.01


def test_a_good_value_is_certified_by_a_small_part_of_a_large_pool():
    pool = perfect(500, 10)
    truth = worked_through(pool)
    assert (truth != UNASKED).sum() < 100
    assert entry(pool, truth).guaranteed


def test_a_round_with_a_gap_counts_for_nothing_but_an_unknown_is_no_gap():
    pool = perfect(500, 10)
    truth = worked_through(pool)
    row = np.flatnonzero(truth != UNASKED)[0]
    truth[row] = UNASKED
    assert entry(pool, truth).examples == 0
    truth[row] = UNDECIDED
    assert entry(pool, truth).guaranteed


def test_answers_outside_the_draws_change_nothing():
    pool = perfect(500, 10)
    truth = np.where(np.isin(np.arange(5000), plan_rounds(pool, 0.1, 0.9)[0][0]), UNASKED, pool.truth)
    assert entry(pool, truth).examples == 0


def test_rounds_share_the_confidence():
    pool = perfect(500, 10)
    rounds = plan_rounds(pool, 0.1, 0.9)[0]
    assert len(rounds) == 3 and all(set(smaller) < set(larger) for smaller, larger in pairwise(rounds))
    assert calibrated(SETTINGS, [pool], gate=False)[1][0].rounds[0] == 3


def test_nothing_is_asked_where_no_answers_could_certify():
    queue = DrawQueue(perfect(21, 30), SETTINGS, gate=False)
    assert queue.standings(np.full(630, UNASKED))[0][:4] == ("few scenes", 0, 0, 21)


def test_a_bad_value_is_given_up_early():
    random = np.random.default_rng(1)
    pool = pool_of(random.random(2000), random.random(2000) < 0.5, np.arange(2000), random)
    truth = worked_through(pool)
    assert (truth != UNASKED).sum() <= 256
    assert DrawQueue(pool, SETTINGS, gate=False).standings(truth)[0].state == "too wrong"


def test_annotations_are_used_before_anything_is_drawn():
    pool = perfect(400, 1)
    pool = replace(pool, is_annotated=np.arange(400) < 50)
    truth = np.where(pool.is_annotated, pool.truth, UNASKED)
    assert DrawQueue(pool, SETTINGS, gate=False).next_rows(truth) == []
    assert entry(pool, truth).examples == 50


def test_draws_give_no_coverage_guarantee():
    with pytest.raises(Exception, match="say nothing of the objects that it misses"):
        calibrated(checked_settings("coverage", 0.1, 0.9), [perfect(50, 1)], gate=False)
