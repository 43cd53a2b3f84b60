import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slipcli.care.boundary import boundary_for
from slipcli.care.clustering import sum_by_scene, worth
from slipcli.care.precision import precision_shortfall, precision_threshold
from slipcli.care.rules import cuts
from tests.care.worlds import draw_scenes

DRAWS = 500
MOST_BROKEN = stats.binom.ppf(0.99, DRAWS, 0.1)
LABELS = st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=40)


def certified(scores, right, scenes):
    return precision_threshold(scores, right, 0.1, 0.9, scenes) is not None


@pytest.mark.parametrize("scenes", [25, 60])
@pytest.mark.parametrize(
    "world",
    [
        ("5", "even", 0.8),
        ("20", "even", 0.8),
        ("log-normal", "even", 0.5),
        ("geometric", "size", 0.8),
        ("log-normal", "crowded half", 0.8),
        ("2 or 40", "crowded half", 0.8),
    ],
    ids=str,
)
def test_the_promise_holds_on_scenes_where_counting_objects_breaks_it(world, scenes):
    samples = list(draw_scenes(*world, scenes, DRAWS))
    assert sum(certified(*sample) for sample in samples) <= MOST_BROKEN
    assert np.mean([certified(scores, right, None) for scores, right, _ in samples[:150]]) > 0.15


def test_it_holds_for_an_even_draw_from_the_scenes():
    samples = draw_scenes("log-normal", "size", 0.8, 60, DRAWS)
    assert (
        sum(certified(*(column[number % 4 :: 4] for column in one)) for number, one in enumerate(samples))
        <= MOST_BROKEN
    )


def test_a_good_model_is_certified_on_uneven_scenes():
    assert np.mean([certified(*sample) for sample in draw_scenes("geometric", "even", 0.5, 80, 100, error=0.02)]) > 0.8


@given(st.integers(1, 400), st.floats(0, 0.15), st.integers(1, 3))
def test_with_one_object_a_scene_the_threshold_is_that_of_the_exact_boundary(count, error, digits):
    random = np.random.default_rng(count)
    scores, right = random.random(count).round(digits), random.random(count) >= error
    thresholds, kept, wrong = cuts(scores, right)
    reached = thresholds[boundary_for(count, 0.1, 0.9).reached(wrong, kept - wrong)]
    assert precision_threshold(scores, right, 0.1, 0.9, random.permutation(count)) == min(reached, default=None)


@given(LABELS)
def test_running_sums_equal_a_count_of_each_prefix(labels):
    is_wrong, scenes = map(np.array, zip(*labels, strict=True))
    sums = sum_by_scene(is_wrong, scenes)
    for last in range(len(labels)):
        sizes, wrong = np.bincount(scenes[: last + 1]), np.bincount(scenes[: last + 1], is_wrong[: last + 1])
        found = sums.scenes, sums.size_squares, sums.wrong_squares, sums.wrong_by_size
        assert [field[last] for field in found] == [
            np.count_nonzero(sizes),
            sizes @ sizes,
            wrong @ wrong,
            wrong @ sizes,
        ]


@pytest.mark.parametrize("size", [2, 10, 100])
def test_a_clean_scene_is_worth_the_independent_labels_that_are_as_often_clean(size):
    random = np.random.default_rng(0)
    luck = 0.8**0.5 * random.normal(size=(40_000, 1)) + 0.2**0.5 * random.normal(size=(40_000, size))
    expected = np.log((luck > stats.norm.ppf(0.1)).all(axis=1).mean()) / np.log(0.9)
    sums = sum_by_scene(np.zeros(size, bool), np.zeros(size, int))
    assert worth(sums, 0.1)[-1] == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize(("sizes", "enough"), [([500] * 21, False), ([500] * 22, True), ([5000] + [1] * 60, False)])
def test_no_number_of_objects_makes_up_for_scenes(sizes, enough):
    scenes = np.repeat(np.arange(len(sizes)), sizes)
    assert certified(np.ones(len(scenes)), np.ones(len(scenes), bool), scenes) == enough


def test_the_scenes_asked_for_do_certify():
    def sample(count):
        scenes = np.repeat(np.arange(count), np.resize([1, 2, 9], count))
        return np.ones(len(scenes)), np.ones(len(scenes), bool), 0.1, 0.9, scenes

    more = precision_shortfall(*sample(9)) // 4
    assert precision_threshold(*sample(9 + more + 2)) == 1
    assert precision_threshold(*sample(9 + more // 2)) is None
