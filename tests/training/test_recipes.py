import itertools
from collections import Counter
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy import stats

from slipcli import progress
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
    left_open = ["sources=[{data: mine}]", "teacher=mine"][: 1 + (kind is DetectorRecipe)]
    own = left_open if path.parent.name == "own" else []
    assert kind.from_recipe(f"{path.parent.name}/{path.stem}", own) == kind.from_recipe(path, own)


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
    assert [schedule.rate(epoch * 10, 120, epoch / 12) for epoch in range(12)] == pytest.approx(
        [1] * 8 + [0.1] * 3 + [0.01]
    )


@pytest.mark.parametrize("most_shuffled", [100, 0])
def test_no_sample_is_lost_and_weights_hold(monkeypatch, most_shuffled):
    monkeypatch.setattr("slipcli.training.order.MAX_SHUFFLED", most_shuffled)
    order = Order([np.arange(7), np.arange(10), np.arange(2)], quotas=[7, 5, 6], seed=0)
    draws = [order[draw] for draw in range(2 * order.epoch_size)]
    times = {0: 2, 1: 1, 2: 6}
    assert Counter(draws) == {
        (source, item): times[source] for source, size in enumerate([7, 10, 2]) for item in range(size)
    }
    assert draws[:18] != draws[18:]


def test_an_order_too_long_to_hold_is_well_mixed():
    order = Order([range(10**9)], [10**9], seed=0)
    shares = np.array([order[draw][1] for draw in range(2000)]) / 10**9
    assert stats.kstest(shares, "uniform").pvalue > 0.01
    assert abs(stats.pearsonr(shares[1:], shares[:-1]).statistic) < 0.06


def test_fractional_repeats_add_up():
    assert np.bincount(list(repeated([1.5] * 10 + [3]))).tolist() == [2, 1, 1, 2, 2, 1, 1, 2, 2, 1, 3]


def test_the_schedule_follows_the_steps_or_the_clock():
    schedule = Schedule(steps=100, max_minutes=10)
    assert [schedule.progress(10, 100, minutes * 60) for minutes in (0, 2, 6, 10, 11)] == pytest.approx(
        [0.1, 0.1, 0.5, 1, 1]
    )


def test_an_empty_section_keeps_that_of_the_base(tmp_path):
    recipe = read(tmp_path, "extends: simd/detector\nmodel:\n  # head_width: 8\n")
    assert recipe.model == DetectorRecipe.from_recipe("simd/detector").model
    assert TeacherRecipe.from_recipe({"extends": "simd/teacher", "lora": None}).lora is None


@pytest.mark.parametrize("how", ["file", "overrides", "mapping"])
@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ({"schedule": {"epochs": 50}}, {"schedule.steps": None, "schedule.epochs": 50, "schedule.max_minutes": None}),
        ({"schedule": {"steps": 9000}}, {"schedule.steps": 9000, "schedule.max_minutes": None}),
        ({"schedule": {"max_minutes": 3, "steps": 9000}}, {"schedule.max_minutes": 3}),
        ({"schedule": {"batch_size": 2}}, {"schedule.steps": 1400, "schedule.max_minutes": 6}),
        ({"images": {"scale": 2}}, {"images.scale": 2, "images.gsd": None}),
        ({"images": {"size": 64}}, {"images.gsd": 0.5}),
        ({"start_from": "old"}, {"teacher": None, "model.model_fields_set": {"backbone_rate"}}),
    ],
)
def test_what_is_written_wins_over_what_is_extended(tmp_path, how, written, wanted):
    base = {"teacher": "t", "sources": [{"data": "d"}], "images": {"gsd": 0.5}}
    base |= {"schedule": {"steps": 1400, "max_minutes": 6}, "model": {"backbone": "resnet18", "backbone_rate": 0.5}}
    (tmp_path / "base.yaml").write_text(yaml.safe_dump(base))
    extends = {"extends": str(tmp_path / "base.yaml")}
    if how == "overrides":
        recipe = read(tmp_path, yaml.safe_dump(extends), *(f"{key}={value}" for key, value in dotted(written)))
    else:
        content = extends | written
        recipe = read(tmp_path, yaml.safe_dump(content)) if how == "file" else DetectorRecipe.from_recipe(content)
    assert {key: attrgetter(key)(recipe) for key in wanted} == wanted


def dotted(content):
    for key, value in content.items():
        yield from ((f"{key}.{inner}", own) for inner, own in value.items()) if type(value) is dict else [(key, value)]


def test_a_new_length_keeps_the_users_time_limit_and_drops_a_bundled_one(tmp_path):
    assert read(tmp_path, CLEAN + "  max_minutes: 7", "schedule.epochs=2").schedule.max_minutes == 7
    assert DetectorRecipe.from_recipe("demo/detector", ["schedule.steps=9000"]).schedule.max_minutes is None


def test_a_teacher_takes_the_place_of_an_inherited_detector():
    assert DetectorRecipe.from_recipe("paper/finetune-dota2", ["teacher=mine"]).start_from is None
    assert DetectorRecipe.from_recipe("paper/slip-rs-t", ["clip.weights=openai"]).teacher is None


@pytest.mark.parametrize(
    ("changes", "steps", "peak"),
    [
        ([], 5000, 500),
        ([], 200, 20),  # a small data set
        (["schedule.steps=600"], 600, 60),
        (["schedule.steps=600", "schedule.warmup_steps=400"], 600, 400),
    ],
)
def test_a_warm_up_fits_the_run_unless_the_user_chose_it(changes, steps, peak):
    schedule = DetectorRecipe.from_recipe("paper/slip-rs-t", [*changes, "schedule.decay_at=[]"]).schedule
    assert [schedule.rate(step, steps, step / steps) for step in range(steps)].index(schedule.learning_rate) == peak


def test_a_time_limit_shortens_the_warm_up():
    schedule = Schedule(steps=100_000, warmup_steps=5000, max_minutes=10, learning_rate=1)
    assert max(schedule.rate(step, 100_000, schedule.progress(step, 100_000, step)) for step in range(600)) > 0.95


def test_the_time_left_knows_of_the_limit(capsys, monkeypatch):
    clock = itertools.count(step=10)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.meter("Training", 100_000) as bar:
        bar.advance(seconds_allowed=90)
    assert "0:01:30 left" in capsys.readouterr().err


def test_a_recipe_as_an_object_or_a_mapping(tmp_path):
    recipe = read(tmp_path, CLEAN)
    mapping = {"teacher": "modèle", "sources": recipe.sources, "schedule": {"steps": 5, "learning_rate": 1e-5}}
    assert DetectorRecipe.from_recipe(recipe) == DetectorRecipe.from_recipe(mapping) == recipe
    for given in (recipe, mapping):
        assert DetectorRecipe.from_recipe(given, ["schedule.epochs=2"]) == read(tmp_path, CLEAN, "schedule.epochs=2")
    assert mapping["schedule"]["steps"] == 5
    with pytest.raises(SlipError, match="'teacher' is not a setting"):
        TeacherRecipe.from_recipe(recipe)


def test_a_plan_holds_no_credentials():
    address = "https://me:secret@example.invalid/data?signature=secret"
    given = {"sources": [{"data": address}], "model": {"weights": address}, "schedule": {"steps": 1}}
    recipe = TeacherRecipe.from_recipe(TeacherRecipe.from_recipe(given))
    assert "secret" in recipe.sources[0].data.query and "secret" not in str(recipe.plan())
