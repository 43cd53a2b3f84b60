"""The Seed and Check queues."""

import numpy as np
import pytest
from scipy.stats import binomtest

from slipcli.data.opening import open_data, open_unreviewed
from slipcli.reviewing.catalogue import BLANK, UNKNOWN, Question, Source
from slipcli.reviewing.labels import Known
from slipcli.reviewing.seeding import seed_grid
from slipcli.reviewing.suggesting import Suggester
from slipcli.workflows.reviewing import open_session
from tests.review.reviewer import Reviewer


class Clusters:
    """Three common values and one that a fiftieth have, of which the model's own opinion says nothing."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.truth = self.random.choice(4, 2000, p=[0.6, 0.25, 0.13, 0.02])
        centres = self.random.normal(size=(4, 32))
        self.embeddings = (centres[self.truth] + 1.5 * self.random.normal(size=(2000, 32))).astype(np.float32)
        self.known = Known(np.full(2000, BLANK), np.zeros(2000, int), np.ones(2000, bool))
        logits = self.random.normal(size=(2000, 5)).astype(np.float32)
        self.question = Question("Thing", "Kind", list("abcde"), np.arange(2000), *[np.zeros(2000)] * 3, logits)

    @property
    def suggester(self):
        return Suggester(self.embeddings, self.question, self.known)

    def label_a_grid(self):
        grid = seed_grid(self.suggester, np.flatnonzero(~self.known.by_people), 32, self.random)
        self.known.choices[grid], self.known.sources[grid] = self.truth[grid], Source.REVIEW
        return grid


@pytest.mark.parametrize("seed", range(3))
def test_suggestions_learn_and_rare_values_come_first(seed):
    world = Clusters(seed)
    asked = np.concatenate([world.label_a_grid() for _ in range(5)])
    assert len(set(asked)) == 160
    assert (world.truth[asked] == 3).sum() >= 4 * 0.02 * 160
    assert (world.suggester.chances(np.arange(2000)).argmax(axis=1) == world.truth).mean() > 0.9


def test_objects_like_the_unknown_ones_are_seldom_asked_about():
    world = Clusters(0)
    world.truth[world.truth == 1] = UNKNOWN  # a quarter of all
    later = np.concatenate([world.label_a_grid() for _ in range(6)][2:])
    assert (world.truth[later] == UNKNOWN).mean() < 0.25


def test_a_grid_is_grouped_by_suggestion_and_the_first_by_likeness():
    world = Clusters(0)
    world.question.logits[:] = 0
    first = world.truth[world.label_a_grid()]
    assert len(set(first)) >= 3 and np.count_nonzero(np.diff(first)) < 10  # 18 in a random order
    suggester = world.suggester
    assert (np.diff(suggester.chances(world.label_a_grid()).argmax(axis=1)) >= 0).all()


def test_the_seed_asks_about_each_object_once_and_two_tabs_get_different_ones(reviewer):
    number = reviewer.number("Vehicle", "Usage")
    first, second = ({tile["row"] for tile in reviewer.grid("seed", number, tab=tab)["tiles"]} for tab in "ab")
    assert len(first) == 32 and second and not first & second
    assert sorted(reviewer.work("seed", number)) == reviewer.session.catalogue.questions[number].rows.tolist()


@pytest.fixture
def checker(machine_made, truth):
    return Reviewer(open_session(open_unreviewed(machine_made), check_only=True), truth)


def test_check_filters_by_value_and_score_with_the_least_sure_first(checker, machine_made):
    number = checker.number("Ship", "Usage")
    ships = [
        (row["score"], row["attributes"]["Usage"])
        for scene in open_data(machine_made).scenes()
        for row in scene.objects.records()
        if row["category"] == "Ship"
    ]
    assert (
        sorted(tile["score"] for tile in checker.grid("check", number)["tiles"])
        == sorted(score for score, _ in ships)[:32]
    )
    military = checker.session.catalogue.questions[number].choices.index("Military Ship")
    grid = checker.grid("check", number, filter={"choice": military, "lowest": 0.72, "highest": 0.95})
    expected = sorted(score for score, usage in ships if usage == "Military Ship" and 0.72 <= score <= 0.95)
    assert sorted(tile["score"] for tile in grid["tiles"]) == expected != []


def test_the_share_wrong_comes_from_the_random_sample_alone(checker):
    number, at_random = checker.number("Ship", "Usage"), {"is_sample": True}
    question = checker.session.catalogue.questions[number]
    is_wrong = {
        row: checker.choice(number, row) != given for row, given in zip(question.rows, question.given, strict=True)
    }
    shuffled = sorted(is_wrong, key=lambda row: checker.session.catalogue.lots[row])
    checker.answer("check", number, shuffled[:12] + [row for row in shuffled[13:] if is_wrong[row]])
    sample = checker.grid("check", number, filter=at_random)["check"]["sample"]
    wrong = sum(is_wrong[row] for row in shuffled[:12])
    assert (sample["checked"], sample["wrong"]) == (12, wrong)
    assert sample["interval"] == pytest.approx(binomtest(wrong, 12).proportion_ci())
    checker.work("check", number, filter=at_random)
    assert checker.grid("check", number, filter=at_random)["check"]["sample"]["wrong"] == sum(is_wrong.values()) > 0
