"""What the first release stored opens whole, and gives the results that it gave then. That release writes the files."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from slipcli.data.opening import open_data
from slipcli.detector.model import Detector
from slipcli.teacher.model import Teacher
from slipcli.workflows.auditing import audit
from slipcli.workflows.detecting import detect
from slipcli.workflows.labelling import label
from slipcli.workflows.models import model_info
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher
from tests.tiny import detector_recipe, teacher_recipe

RELEASE = "fee2a64"
QUESTION = {"prompts": ["Plane", "Ship"], "min_score": 0, "max_detections": 20, "scale": 1, "index": "index"}
WRITER = f"""
import dataclasses, json, pathlib
from PIL import Image

crop = Image.Image.crop  # that release gives it NumPy's integers, which Pillow 13 refuses
Image.Image.crop = lambda image, box: crop(image, tuple(map(int, box)))

import slipcli
from slipcli.data.opening import open_data
from slipcli.detector.model import Detector
from slipcli.synthetic.scenes import write_scenes
from slipcli.workflows import auditing, calibrating, detecting, labelling, models, packing, training, tuning

assert "release" in pathlib.Path(slipcli.__file__).parts
for seed, name in enumerate(["train", "held"]):
    path = pathlib.Path("scenes", name + ".json")
    write_scenes(path, 8, seed=seed, size=160)
    coco = json.loads(path.read_text())
    for annotation in coco["annotations"]:  # corners, which that release stores and its teacher takes no notice of
        x, y, w, h = annotation["bbox"]
        annotation["segmentation"] = [[x + w / 4, y, x + w, y + h / 4, x + 3 * w / 4, y + h, x, y + 3 * h / 4]]
    path.write_text(json.dumps(coco))
    packing.pack(path, name)
for annotation in coco["annotations"]:
    del annotation["attributes"]
for name, content in (("bare", coco), ("empty", coco | dict(annotations=[]))):
    pathlib.Path("scenes", name + ".json").write_text(json.dumps(content))
    packing.pack(pathlib.Path("scenes", name + ".json"), name)

for kind, train in (("teacher", tuning.tune_teacher), ("detector", training.train_detector)):
    train(kind + ".yaml", kind)
    train(kind + ".yaml", kind + "-unfinished", stop_after=2)
detector = Detector.load("detector")
detector.logit_scale.data.fill_(1)  # so that every region is a candidate
detector.save(pathlib.Path("eager"))

lenient = dict(data="held", alpha=0.7, confidence=0.6)
calibrating.calibrate("teacher.json", teacher="teacher", guarantee="coverage", **lenient)
calibrating.calibrate("eager.json", detector="eager", **lenient)
boxes = json.loads(pathlib.Path("eager.json").read_text())
for category, dimensions in boxes["thresholds"].items():  # so small a detector earns none
    for values in dimensions.values():
        values[category]["threshold"] = 0.1
pathlib.Path("eager.json").write_text(json.dumps(boxes))
labelling.label("bare", "with-attributes", teacher="teacher", thresholds="teacher.json")
labelling.label("empty", "with-boxes", detector="eager", thresholds="eager.json")

image = "scenes/images/" + sorted(pathlib.Path("scenes/images").iterdir())[0].name
(found,) = detecting.detect(image, model="eager", **{QUESTION}).images
audit = auditing.audit(thresholds="teacher.json", data="held", teacher="teacher")
results = dict(
    scenes={{name: [sample.scene.to_json() for sample in open_data(name)] for name in ("train", "with-attributes")}},
    identities={{name: models.model_info(name).identity for name in ("teacher", "detector")}},
    accuracy=dataclasses.asdict(tuning.evaluate_teacher("teacher", "held")),
    audit=[audit.kept, audit.error],
    image=image, boxes=found.boxes.tolist(), scores=found.scores.tolist(),
)
pathlib.Path("results.json").write_text(json.dumps(results))
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    command = ["git", "-C", Path(__file__).parents[1], "archive", RELEASE, "slipcli", "attributes", "recipes"]
    archive = subprocess.run(command, capture_output=True, check=False) if shutil.which("git") else None
    if archive is None or archive.returncode:
        pytest.skip(f"needs a git checkout whose history has {RELEASE}")
    folder = tmp_path_factory.mktemp("version-1")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder / "release", filter="data")
    teacher_recipe(folder / "teacher.yaml", "train", lora=None, train_all=True, balance=0.5)
    detector_recipe(folder / "detector.yaml", "train", "teacher")
    settings = {"PYTHONPATH": str(folder / "release"), "OMP_NUM_THREADS": str(torch.get_num_threads())}
    environment = os.environ | settings | {"CUDA_VISIBLE_DEVICES": ""}
    writer = subprocess.run([sys.executable, "-c", WRITER], cwd=folder, env=environment, capture_output=True, text=True)
    assert writer.returncode == 0, writer.stderr
    return folder


@pytest.fixture
def then(written, monkeypatch):
    """The release's own results. The test runs among its files."""
    monkeypatch.chdir(written)
    return json.loads(Path("results.json").read_text())


def objects_in(data):
    return [record for sample in open_data(data) for record in sample.scene.objects.records()]


@pytest.mark.parametrize("name", ["train", "with-attributes"])
def test_shards(then, slip, name):
    data = open_data(name)
    for scenes in ([sample.scene for sample in data], data.scenes()):
        for scene, stored in zip(scenes, then["scenes"][name], strict=True):
            assert {key: scene.to_json()[key] for key in stored} == stored
    assert {sample.encoded for sample in data} < {path.read_bytes() for path in Path("scenes/images").iterdir()}
    assert slip("data", "verify", name).code == 0


@pytest.mark.parametrize("model", [Teacher, Detector])
def test_a_model_keeps_its_identity_and_weights(then, model):
    loaded = model.load(model.kind, "cpu")
    assert loaded.identity == model_info(model.kind).identity == then["identities"][model.kind]
    torch.testing.assert_close(loaded.state_dict(), load_file(f"{model.kind}/weights.safetensors"), atol=0, rtol=0)


def test_a_teacher_reads_objects_as_it_did(then):
    assert any("corners" in record for record in objects_in("held"))
    rows = evaluate_teacher("teacher", "held").rows
    assert [row.recall for row in rows] == [row["recall"] for row in then["accuracy"]["rows"]]


def test_an_unfinished_teacher_ends_as_it_would_have(then, capsys):
    assert tune_teacher("teacher.yaml", "teacher-unfinished").finished
    assert "after step 2" in capsys.readouterr().err
    resumed, unbroken = (load_file(f"{name}/weights.safetensors") for name in ("teacher-unfinished", "teacher"))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_an_unfinished_detector_goes_on_from_its_weights_and_moments(then):
    """Regions are now sampled with other random numbers, so the steps that follow are not the release's."""
    run = Path("detector-unfinished")

    def moments(step):
        return torch.load(run / f"checkpoints/step-{step:09d}/optimiser.pt")["optimiser"]["state"].values()

    weights, before = {name: own.clone() for name, own in load_file(run / "weights.safetensors").items()}, moments(2)
    train_detector("detector.yaml", run, stop_after=2)
    torch.testing.assert_close(load_file(run / "weights.safetensors"), weights, atol=0, rtol=0)
    train_detector("detector.yaml", run, stop_after=3)
    for old, new in zip(before, moments(3), strict=True):
        assert new["step"] == 3 and (new["exp_avg_sq"] >= 0.998 * old["exp_avg_sq"]).all()
    assert train_detector("detector.yaml", run).finished and not model_info(run).oriented


def test_a_teachers_thresholds_give_the_same_labels(then, tmp_path):
    label("bare", tmp_path / "now", teacher="teacher", thresholds="teacher.json")
    now, before = (
        [own.get("attributes") for own in objects_in(data)] for data in (tmp_path / "now", "with-attributes")
    )
    assert now == before and any(now)
    assert not label("with-attributes", tmp_path / "again", thresholds="teacher.json").ran_model
    result = audit(thresholds="teacher.json", data="held", teacher="teacher", output=tmp_path / "audit.html")
    assert [result.kept, result.error] == pytest.approx(then["audit"])


def test_a_detectors_thresholds_give_the_same_boxes(then, tmp_path):
    label("empty", tmp_path / "now", detector="eager", thresholds="eager.json")
    now, before = objects_in(tmp_path / "now"), objects_in("with-boxes")
    assert [(own["category"], own.get("ignore")) for own in now] == [(o["category"], o.get("ignore")) for o in before]
    assert any("ignore" not in own for own in now)
    np.testing.assert_allclose([own["box"] for own in now], [own["box"] for own in before], atol=0.01)


@pytest.mark.parametrize("index", ["index", None])
def test_a_detector_and_its_index_give_the_same_answers(then, index):
    (found,) = detect(then["image"], model="eager", **QUESTION | {"index": index}).images
    assert found.from_index == bool(index) and len(found) == 40
    np.testing.assert_allclose(found.boxes, then["boxes"], atol=0.01)
    np.testing.assert_allclose(found.scores, then["scores"], atol=1e-5)
