import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slipcli.care.boundary import boundary_for
from slipcli.care.calibration import calibrated
from slipcli.care.precision import precision_shortfall, precision_threshold
from slipcli.care.rules import choose, coverage_threshold
from slipcli.care.scores import Scores
from slipcli.care.tally import interval
from slipcli.care.thresholds import Thresholds

DRAWS = 1000
GRID = (np.arange(2000) + 0.5) / 2000

# The chance of an error at each score, and the step that scores are rounded to.
WORLDS = {
    "just over alpha everywhere": (lambda s: np.full_like(s, 0.1001), None),
    "rising": (lambda s: 0.4 * (1 - s), None),
    "overconfident": (lambda s: np.where(s > 0.9, 0.3, np.where(s > 0.4, 0.02, 0.3)), None),
    "in waves": (lambda s: 0.1001 + 0.1 * np.sin(40 * (1 - s)), None),
    "few distinct scores": (lambda s: 0.09 + 0.1 * (1 - s), 0.25),
    "one score": (lambda s: np.full_like(s, 0.1001), 5),
}


def share_of_broken_promises(world, examples, rule):
    error_at, step = WORLDS[world]
    scores, errors = GRID if step is None else np.round(GRID / step) * step, error_at(GRID)
    random, broken = np.random.default_rng(examples), 0
    for _ in range(DRAWS):
        drawn = random.integers(len(GRID), size=examples)
        threshold = rule(scores[drawn], random.random(examples) >= errors[drawn])
        broken += threshold is not None and errors[scores >= threshold].mean() > 0.1
    return broken / DRAWS


def ours(scores, right):
    return precision_threshold(scores, right, 0.1, 0.9)


MOST_BROKEN = stats.binom.ppf(0.999, DRAWS, 0.1) / DRAWS


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("examples", [5, 22, 60, 400])
def test_precision_holds_at_its_confidence(world, examples):
    assert share_of_broken_promises(world, examples, ours) <= MOST_BROKEN


def test_precision_spends_its_whole_budget_in_the_worst_case():
    assert share_of_broken_promises("just over alpha everywhere", 400, ours) > 0.075


def test_the_same_simulation_fails_a_fixed_threshold_and_an_uncorrected_search():
    def search(scores, right):
        order = np.argsort(-scores)
        passes = stats.binom.cdf(np.cumsum(~right[order]), np.arange(1, len(order) + 1), 0.1) <= 0.1
        return scores[order][passes][-1] if passes.any() else None

    assert share_of_broken_promises("overconfident", 60, lambda *_: 0.9) > MOST_BROKEN
    assert share_of_broken_promises("just over alpha everywhere", 400, search) > MOST_BROKEN


@pytest.mark.parametrize("guarantee", ["precision", "coverage"])
def test_each_value_keeps_the_promise_beside_rare_values_and_ties(guarantee):
    random, values = np.random.default_rng(0), ["common", "usual", "rare", "very rare"]
    truth = random.choice(4, 40_000, p=[0.6, 0.3, 0.09, 0.01])
    logits = 2.4 * np.eye(4)[truth] + random.normal(size=(len(truth), 4))
    matrix = (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).round(2)
    settings = Thresholds(guarantee=guarantee, alpha=0.1, confidence=0.9, made_for="scores")
    outcomes = [[] for _ in values]
    for _ in range(150):
        rows = random.integers(len(truth), size=250)
        table = Scores("C", "D", values, matrix[rows], truth[rows], np.ones(250, bool))
        thresholds, _ = calibrated(settings, [table], gate=False)
        limits = thresholds.limits("C", "D", values)
        chosen = choose(matrix, limits, guarantee)
        for column, value in enumerate(values):
            if guarantee == "precision":
                outcomes[column].append((truth[chosen == column] != column).sum() > 0.1 * (chosen == column).sum())
            elif thresholds.entry("C", "D", value).guaranteed:
                outcomes[column].append((matrix[truth == column, column] < limits[column]).mean())
    assert max(np.mean(outcome) for outcome in outcomes if len(outcome) > 50) <= 0.11
    assert (chosen >= 0).mean() > 0.5


@pytest.mark.parametrize(("examples", "alpha", "confidence"), [(13, 0.4, 0.8), (12, 0.5, 0.9), (11, 0.3, 0.6)])
def test_the_boundarys_chance_equals_a_count_over_every_sequence(examples, alpha, confidence):
    boundary = boundary_for(examples, alpha, confidence)
    wrong = np.array(list(product([0, 1], repeat=examples))).cumsum(axis=1)
    reaches = boundary.reached(wrong, np.arange(1, examples + 1) - wrong).any(axis=1)
    exact = (alpha ** wrong[:, -1] * (1 - alpha) ** (examples - wrong[:, -1]))[reaches].sum()
    assert len(boundary.wrong) > 1
    assert boundary.chance(alpha) == pytest.approx(exact)
    assert exact <= 1 - confidence


def test_a_thinned_boundary_for_many_examples_is_exact_too():
    boundary, alive = boundary_for(6000, 0.1, 0.9), np.eye(1, 700)[0]
    for total in range(1, 6001):
        alive[1:] = 0.9 * alive[1:] + 0.1 * alive[:-1]
        alive[0] *= 0.9
        alive[reached := boundary.reached(np.arange(700), total - np.arange(700))] = 0
    assert reached.any()
    assert 0.099 < 1 - alive.sum() - stats.binom.sf(699, 6000, 0.1) <= 0.1


@given(st.integers(0, 3000), st.floats(0.01, 0.6), st.floats(0.5, 0.999))
def test_every_corner_also_passes_the_plain_binomial_test(examples, alpha, confidence):
    boundary = boundary_for(examples, alpha, confidence)
    assert (stats.binom.cdf(boundary.wrong, boundary.wrong + boundary.right, alpha) <= 1 - confidence + 1e-9).all()
    assert (np.diff(boundary.right) >= 0).all()


def test_22_clean_examples_certify_and_21_do_not():
    scores, right = np.linspace(0.99, 0.6, 22), np.ones(22, bool)
    assert ours(scores, right) == 0.6
    assert ours(scores[:21], right[:21]) is None
    assert precision_shortfall(scores[:21], right[:21], 0.1, 0.9) == 1
    assert precision_shortfall(scores[:0], right[:0], 0.1, 0.9) == 22


def test_an_error_at_the_highest_score_is_not_the_end():
    assert ours(np.linspace(1, 0.5, 100), np.arange(100) > 0) == 0.5


def test_tied_scores_are_all_in_or_all_out_in_any_order():
    scores, right = np.repeat([0.9, 0.7], [60, 60]), np.arange(120) < 90
    for order in (np.arange(120), np.arange(120)[::-1]):
        assert ours(scores[order], right[order]) == 0.9


def test_the_examples_asked_for_do_certify():
    def sample(count):
        return np.linspace(1, 0.5, count), np.arange(count) % 16 != 7

    assert ours(*sample(48)) is None
    more = precision_shortfall(*sample(48), 0.1, 0.9)
    assert ours(*sample(int(1.3 * (48 + more)))) is not None
    assert ours(*sample((48 + more) // 2)) is None
    assert precision_shortfall(np.linspace(1, 0.5, 99), np.arange(99) % 4 != 3, 0.1, 0.9) is None


@given(st.lists(st.integers(0, 64), min_size=10, max_size=300), st.integers(10, 50))
def test_coverage_is_the_textbook_order_statistic(sixty_fourths, percent):
    scores = np.array(sixty_fourths) / 64
    rank = math.ceil((len(scores) + 1) * (100 - percent) / 100)
    assert coverage_threshold(scores, percent / 100) == 1 - sorted(1 - scores)[rank - 1]


def test_coverage_at_its_edges():
    assert coverage_threshold(np.full(9, 0.9), 0.1) == 0.2
    assert coverage_threshold(np.full(10, 0.9), 0.01) == 0
    assert coverage_threshold(np.full(10, -3.0), 0.01) < -1e300
    assert coverage_threshold(np.repeat([0.9, -np.inf], [16, 4]), 0.1) is None


def test_which_value_an_object_gets():
    scores = np.array([[0.6, 0.3, 0.1], [0.45, 0.45, 0.1], [0.5, 0.1, 0.4], [0.45, 0.35, 0.2]])
    limits = np.array([0.5, 0.3, np.inf])
    assert choose(scores, limits, "precision").tolist() == [0, -1, 0, -1]
    assert choose(scores, limits, "coverage").tolist() == [-1, 1, 0, 1]


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_intervals_equal_scipys(hits):
    assert interval(np.arange(40) < hits) == pytest.approx(tuple(stats.binomtest(hits, 40).proportion_ci()))


def test_intervals_widen_when_errors_share_a_scene():
    hits = np.arange(200) < 20
    together, apart = interval(hits, np.arange(200) // 20), interval(hits, np.arange(200) % 10)
    assert apart == pytest.approx(interval(hits))
    assert together[1] > 2 * apart[1]
