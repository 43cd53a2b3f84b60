from collections import Counter

import numpy as np
import pytest

from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.errors import SlipError
from slipcli.files import bundled
from slipcli.teacher.recipe import TeacherRecipe
from slipcli.training.order import Order, repeated
from slipcli.training.recipe import Schedule

CLEAN = "teacher: modèle\nsources:\n  - data: données\nschedule:\n  steps: 5\n  learning_rate: 1e-5\n"


def read(tmp_path, content, *overrides):
    (tmp_path / "recipe.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return DetectorRecipe.from_recipe(tmp_path / "recipe.yaml", overrides)


@pytest.mark.parametrize(
    "path", sorted(bundled("recipes").glob("*/*.yaml")), ids=lambda path: path.parent.name + path.stem
)
def test_every_bundled_recipe_is_valid_and_found_by_name(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind = TeacherRecipe if path.stem == "teacher" else DetectorRecipe
    assert kind.from_recipe(f"{path.parent.name}/{path.stem}") == kind.from_recipe(path)


def test_a_recipe_extends_another():
    recipe = DetectorRecipe.from_recipe("paper/slip-rs-l-no-attributes")
    assert recipe.model.backbone == "convnext_large.dinov3_lvd1689m"
    assert (recipe.prompts.attributes, recipe.prompts.long_views, recipe.schedule.learning_rate) == (False, 64, 1e-5)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("schedule", "Schedule").replace("steps", "STEPS"),
        CLEAN + "augment:\n  # flips: false\n",
    ],
)
def test_a_recipe_as_people_save_it(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)


def test_overrides(tmp_path):
    changes = ["sources.0.data=runs/#1: a", "schedule.decay_at=[0.5]", "augment.flips=no", "sampling.assigner=Max-IoU"]
    recipe = read(tmp_path, CLEAN + "prompts: {long_views: 2}", *changes, "prompts.long_views=null")
    assert str(recipe.sources[0].data) == "runs/#1: a"
    assert (recipe.schedule.decay_at, recipe.augment.flips, recipe.prompts.long_views) == ([0.5], False, None)
    assert recipe.sampling.assigner == "max-iou"


@pytest.mark.parametrize(
    ("content", "override", "message"),
    [
        (CLEAN.replace("steps", "stpes"), "seed=1", "'schedule.stpes' is not a setting. Did you mean 'steps'"),
        (CLEAN.replace("1e-5", ".nan"), "seed=1", r"'schedule.learning_rate' is '.nan' \(line 6\)"),
        (CLEAN + "  steps: 6\n", "seed=1", "line 7: duplicate key 'steps'"),
        (CLEAN + "extends: recipe.yaml\n", "seed=1", "extends itself"),
        ("- a list", "seed=1", "not a recipe"),
        (CLEAN, "schedule.learning_rate=nan", "finite"),
        (CLEAN, "sources.0.wieght=2", "Did you mean 'weight'"),
        (CLEAN, "sources.3.data=x", "numbered from 0"),
        (CLEAN, "schedule.steps=null", "needs 'steps' or 'epochs'"),
        (CLEAN, "seed", "has no '='"),
    ],
)
def test_mistakes_are_named(tmp_path, content, override, message):
    with pytest.raises(SlipError, match=message):
        read(tmp_path, content, override)


def test_the_papers_step_schedule():
    schedule = Schedule(epochs=12, learning_rate=1, decay="step")
    assert [schedule.rate(epoch * 10, epoch / 12) for epoch in range(12)] == pytest.approx([1] * 8 + [0.1] * 3 + [0.01])


def test_no_sample_is_lost_and_weights_hold():
    order = Order([np.arange(7), np.arange(10), np.arange(2)], quotas=[7, 5, 6], seed=0)
    draws = [order[draw] for draw in range(2 * order.epoch_size)]
    times = {0: 2, 1: 1, 2: 6}
    assert Counter(draws) == {
        (source, item): times[source] for source, size in enumerate([7, 10, 2]) for item in range(size)
    }
    assert draws[:18] != draws[18:]


def test_fractional_repeats_add_up():
    assert np.bincount(repeated([1.5] * 10 + [3])).tolist() == [2, 1, 1, 2, 2, 1, 1, 2, 2, 1, 3]


def test_the_schedule_follows_the_steps_or_the_clock():
    schedule = Schedule(steps=100, max_minutes=10)
    assert [schedule.progress(10, 100, minutes * 60) for minutes in (0, 2, 6, 10, 11)] == pytest.approx(
        [0.1, 0.1, 0.5, 1, 1]
    )


def test_an_empty_section_keeps_that_of_the_base(tmp_path):
    recipe = read(tmp_path, "extends: simd/detector\nmodel:\n  # head_width: 8\nstart_from: old\nteacher: null")
    assert recipe.model == DetectorRecipe.from_recipe("simd/detector").model
    assert recipe.teacher is None
