import json
import math
import shutil

import pytest
import timm
import torch
from safetensors.torch import load_file

from slipcli.detector.model import Detector
from slipcli.detector.train.batches import SceneBatches
from slipcli.workflows.packing import pack
from tests.tiny import detector_recipe


@pytest.fixture
def recipe(tmp_path, rendered, teacher_folder):
    return detector_recipe(tmp_path / "recipe.yaml", rendered / "train.json", teacher_folder)


def edited(rendered, folder, edit):
    coco = json.loads((rendered / "train.json").read_text())
    edit(coco)
    shutil.copytree(rendered / "images", folder / "images")
    (folder / "edited.json").write_text(json.dumps(coco))
    return folder / "edited.json"


def logged(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_stopping_and_resuming_equals_not_stopping(slip, recipe, tmp_path, rendered, detector_folder):
    run = ("train", recipe, "-o", tmp_path / "run", "--json", "--set", "runtime.log_every=1")
    assert not slip(*run, "--stop-after", 1).json["finished"]
    assert not slip("model", "info", tmp_path / "run", "--json").json["finished"]
    assert Detector.load(tmp_path / "run").categories == ["Plane", "Ship", "Vehicle"]
    assert "schedule.steps" in slip(*run, "--set", "schedule.steps=9").error
    assert slip(*run, "--stop-after", 3, "--set", "runtime.workers=2").json["step"] == 3
    result = slip(*run, "--set", f"validation.data={rendered / 'val.json'}").json
    assert result["finished"]
    assert set(result["validation"]) == {"ap", "ap50"}
    assert (tmp_path / "run/weights.safetensors").read_bytes() == (detector_folder / "weights.safetensors").read_bytes()
    assert [row["step"] for row in logged(tmp_path / "run") if "loss" in row] == [1, 2, 3, 4]
    assert (tmp_path / "run/curves.png").stat().st_size and list((tmp_path / "run/tensorboard").iterdir())
    assert "--force" in slip(*run).error
    (tmp_path / "run/notes.txt").write_text("mine")
    assert slip(*run, "--force", "--stop-after", 1).json["step"] == 1
    assert (tmp_path / "run/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "change",
    [
        "sampling.assigner=max-iou",
        "prompts.attributes=false",
        "prompts.replace=none",
        "prompts.replace=any",
        "prompts.drop=0",
        "runtime.accumulate=2",
        "runtime.precision=bf16",
        "runtime.precision=fp16",
        "balance=1",
        "model.frozen=[stem]",
        "loss.quality=false",
        "sampling.hard_anchors=0",
    ],
)
def test_each_switch_changes_the_run(slip, recipe, tmp_path, detector_folder, change):
    loss = sum(slip("train", recipe, "-o", tmp_path / "run", "--set", change, "--json").json["losses"].values())
    assert loss != pytest.approx(logged(detector_folder)[-1]["loss"], rel=1e-6)


def test_images_with_no_objects_give_a_finite_loss(slip, recipe, tmp_path, rendered):
    data = edited(rendered, tmp_path, lambda coco: coco["annotations"].clear())
    losses = slip("train", recipe, "-o", tmp_path / "run", "--set", f"sources.0.data={data}", "--json").json["losses"]
    assert losses["sacl"] == losses["box"] == 0
    assert 0 < losses["presence"] < math.inf


def test_a_non_finite_loss_names_its_samples_and_spoils_nothing(slip, recipe, tmp_path, monkeypatch):
    make, made = SceneBatches.make, []

    def spoil_the_third(*arguments):
        made.append(batch := make(*arguments))
        return batch._replace(images=[image * torch.nan for image in batch.images]) if len(made) == 3 else batch

    monkeypatch.setattr(SceneBatches, "make", spoil_the_third)
    error = slip("train", recipe, "-o", tmp_path / "run", "--set", "runtime.checkpoint_minutes=0").error
    assert "Step 3" in error
    assert all(name in error for name in made[2].names)
    weights = load_file(tmp_path / "run/checkpoints/step-000000002/weights.safetensors")
    assert all(tensor.isfinite().all() for tensor in weights.values())


def test_an_altered_shard_is_named_even_from_a_loader_worker(slip, recipe, tmp_path, rendered):
    pack(rendered / "train.json", tmp_path / "data")
    with (tmp_path / "data/shard-000000.tar").open("r+b") as shard:
        shard.seek(-3000, 2)
        shard.write(b"altered")
    changes = [f"sources.0.data={tmp_path / 'data'}", "runtime.workers=1", "schedule.steps=6"]
    error = slip("train", recipe, "-o", tmp_path / "run", *(f"--set={change}" for change in changes)).error
    assert "shard-000000.tar was altered" in error
    assert "Traceback" not in error


def test_fine_tuning_on_new_categories(slip, tmp_path, rendered, detector_folder):
    def rename(coco):
        for category in coco["categories"]:
            category["name"] = {"Plane": "Glider", "Ship": "Raft", "Vehicle": "Cart"}[category["name"]]
        for annotation in coco["annotations"]:
            del annotation["attributes"]

    data = edited(rendered, tmp_path, rename)
    recipe = detector_recipe(
        tmp_path / "tune.yaml", data, None, start_from=str(detector_folder), model={"backbone_rate": 0}
    )
    assert slip("train", recipe, "-o", tmp_path / "run").code == 0
    before, after = Detector.load(detector_folder), Detector.load(tmp_path / "run")
    assert after.categories == ["Glider", "Raft", "Cart"]
    assert torch.equal(after.backbone.timm.stem[0].weight, before.backbone.timm.stem[0].weight)
    assert 0 < (after.head.first.weight - before.head.first.weight).abs().max() < 0.01
    assert "this run reads" in slip("train", recipe, "-o", detector_folder, "--force").error


def test_the_exported_backbone_loads_in_timm(slip, tmp_path, detector_folder):
    path = tmp_path / "backbone.safetensors"
    name = slip("model", "export-backbone", detector_folder, "-o", path, "--json").json["timm_name"]
    images = torch.randn(1, 3, 64, 64)
    wanted = Detector.load(detector_folder, "cpu").backbone.timm(images)
    torch.testing.assert_close(timm.create_model(name, num_classes=0, checkpoint_path=path)(images), wanted)


def test_wrong_models_and_weights_are_named(slip, recipe, tmp_path, rendered, teacher_folder, detector_folder):
    for error in (
        slip("train", recipe, "-o", tmp_path / "run", "--set", f"teacher={detector_folder}").error,
        slip("eval", "atomic", "--model", teacher_folder, "--data", rendered / "val.json").error,
    ):
        assert "'teacher'" in error and "'detector'" in error
    assert "absent.pt" in slip("train", recipe, "-o", tmp_path / "run", "--set", "model.weights=absent.pt").error
    assert (
        "convnext_tiny" in slip("train", recipe, "-o", tmp_path / "run", "--set", "model.backbone=convnxt_tiny").error
    )
    assert not (tmp_path / "run").exists()


def test_a_time_limit_shortens_the_schedule_only_of_a_slow_run(slip, recipe, tmp_path, detector_folder):
    assert slip("train", recipe, "-o", tmp_path / "fast", "--set=schedule.max_minutes=60").code == 0
    assert Detector.load(tmp_path / "fast").identity == Detector.load(detector_folder).identity
    limits = ["--set=schedule.steps=1000000", "--set=schedule.max_minutes=0.01", "--set=runtime.log_every=1"]
    result = slip("train", recipe, "-o", tmp_path / "slow", *limits, "--json").json
    assert result["finished"]
    assert result["steps"] < 1000000


def test_weights_can_be_read_by_whoever_can_read_the_rest(detector_folder):
    assert (detector_folder / "weights.safetensors").stat().st_mode == (detector_folder / "model.json").stat().st_mode


def test_a_source_without_images_is_named(slip, tmp_path, teacher_folder):
    empty = tmp_path / "empty.json"
    empty.write_text('{"images": [], "annotations": [], "categories": [{"id": 1, "name": "Plane"}]}')
    recipe = detector_recipe(tmp_path / "r.yaml", empty, teacher_folder)
    assert "empty.json has no images" in slip("train", recipe, "-o", tmp_path / "run").error


def test_exporting_from_a_damaged_description_is_a_clear_error(slip, tmp_path):
    (tmp_path / "model.json").write_text('{"kind": "detector", "format_version": 1}')
    assert "names no backbone" in slip("model", "export-backbone", tmp_path, "-o", tmp_path / "b.safetensors").error
