"""The compiled models, against the PyTorch modules that they were made from."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.distance import cdist

import slipcli
from slipcli.data.opening import open_data
from slipcli.detector.model import Detector
from slipcli.engine import runtime, tracing
from slipcli.engine.compiled import NotCompilableError
from slipcli.engine.detector import CompiledDetector
from slipcli.engine.opening import running_detector, running_teacher
from slipcli.engine.teacher import CompiledTeacher
from slipcli.reviewing.cache import Cache
from slipcli.reviewing.filling import fill
from slipcli.reviewing.parts import Part
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.model import Teacher
from slipcli.workflows.packing import pack

WATCHED = """
import sys
def watch(event, arguments):
    if event.startswith(("socket.", "urllib.", "subprocess.")) and event not in ("socket.__new__", "socket.bind"):
        sys.stderr.write(f"REACHED OUT: {event}\\n")
        raise OSError(event)
sys.addaudithook(watch)
from slipcli.cli.main import main
try:
    main(sys.argv[1:])
finally:
    print("LOADED:", *[name for name in sys.modules if "telemetry" in name or name == "torch"], file=sys.stderr)
"""


def opened(model, **options):
    with running_detector(model, "cpu", **options) as (detector, _):
        return detector


def nearest(found, wanted):
    """For each wanted region, the row of the found one with the most similar box and embedding."""
    return cdist(np.hstack(wanted[:2]), np.hstack(found[:2])).argmin(axis=1)


@pytest.mark.parametrize("size", [(192, 192), (67, 301), (520, 33), (9, 5)])
def test_in_float32_the_regions_are_pytorchs(compiled_folder, scene, size):
    pixels = np.asarray(Image.open(scene).convert("RGB").resize(size))
    compiled = opened(compiled_folder, precision="fp32")
    (found,), (wanted,) = compiled.regions([pixels]), Detector.load(compiled_folder, "cpu").regions([pixels])
    assert isinstance(compiled, CompiledDetector) and len(found.boxes) == len(wanted.boxes) > 0
    np.testing.assert_allclose(found.boxes[nearest(found, wanted)], wanted.boxes, atol=0.01)
    np.testing.assert_allclose(found.embeddings[nearest(found, wanted)], wanted.embeddings, atol=1e-4)


def test_tiles_on_two_threads_give_what_they_do_on_one(compiled_folder, rendered, monkeypatch):
    images, options = sorted(rendered.rglob("*.jpg"))[:3], {"tile": 96, "overlap": 32, "scale": 1, "min_score": 0.1}
    together = slipcli.detect(images, model=compiled_folder, **options).images
    monkeypatch.setattr(CompiledDetector, "threads", 1)
    for found, wanted in zip(together, slipcli.detect(images, model=compiled_folder, **options).images, strict=True):
        assert len(found) and np.array_equal(found.boxes, wanted.boxes) and np.array_equal(found.scores, wanted.scores)


def test_an_image_may_have_no_region(compiled_folder):
    compiled = opened(compiled_folder)
    compiled.min_objectness = 1
    ((boxes, embeddings, _),) = compiled.regions([np.zeros((64, 64, 3), np.uint8)])
    assert boxes.shape == (0, 4) and embeddings.shape == (0, 16)


@pytest.mark.parametrize("precision", ["bf16", None])
def test_a_lower_precision_leaves_coordinates_exact(compiled_folder, scene, precision):
    """In bf16 itself, a coordinate above 512 would be a multiple of 4."""
    pixels = np.asarray(Image.open(scene).convert("RGB").resize((1024, 192)))
    (found,), (wanted,) = (opened(compiled_folder, precision=own).regions([pixels]) for own in (precision, "fp32"))
    assert np.median(np.abs(found.boxes[nearest(found, wanted)] - wanted.boxes)) < 0.2


def test_prompts_are_pytorchs_whether_stored_or_not(compiled_folder):
    compiled, original = opened(compiled_folder), Detector.load(compiled_folder, "cpu")
    for texts in (["Ship", "Plane + Jet"], ["Plane", "a red barn"], []):
        assert np.array_equal(compiled.embed_prompts(texts), original.embed_prompts(texts))
    assert compiled.inverse_temperature == original.inverse_temperature


def test_detect_needs_no_torch_sends_nothing_and_leaves_nothing(compiled_folder, scene, tmp_path):
    (home := tmp_path / "home").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "CI"}  # which would hush OpenVINO
    command = ["detect", scene, "--model", compiled_folder, "-p", "Plane + Jet", "--device", "cpu", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *command], env=environment | {"HOME": home}, capture_output=True, text=True
    )
    assert json.loads(done.stdout)["hardware"]["precision"] == opened(compiled_folder).precision, done.stderr
    assert "REACHED OUT" not in done.stderr and done.stderr.endswith("LOADED:\n")
    assert not list(home.iterdir())


def test_thresholds_and_an_index_from_float32_stay_valid(compiled_folder, rendered, scene, tmp_path, monkeypatch):
    thresholds, index = tmp_path / "thresholds.json", tmp_path / "index"
    with monkeypatch.context() as patch:
        patch.setenv("SLIP_ENGINE", "pytorch")
        slipcli.calibrate(thresholds, detector=compiled_folder, data=rendered / "val.json", scale=1)
        before = slipcli.detect(scene, model=compiled_folder, index=index, scale=1, min_score=0.1).images[0]
    after = slipcli.detect(scene, model=compiled_folder, index=index, scale=1, min_score=0.1).images[0]
    assert after.from_index and len(after) and np.array_equal(after.boxes, before.boxes)
    assert slipcli.detect(scene, model=compiled_folder, thresholds=thresholds, scale=1).hardware["precision"] == "fp32"


@pytest.mark.parametrize(
    "change",
    [
        lambda detector: detector.head.second.weight.data.mul_(2),
        lambda detector: detector.neck.register_forward_hook(lambda *_: None),
        lambda detector: setattr(detector.head, "second", torch.nn.Identity()),
    ],
)
def test_a_loaded_model_is_compiled_only_while_it_is_unchanged(compiled_folder, change):
    detector = Detector.load(compiled_folder, "cpu")
    assert isinstance(opened(detector), CompiledDetector)
    change(detector)
    assert isinstance(opened(detector), Detector)


def test_weights_that_are_damaged_after_compiling_are_refused(compiled_folder, tmp_path):
    folder = shutil.copytree(compiled_folder, tmp_path / "model")
    assert isinstance(opened(folder), CompiledDetector)
    with (folder / "weights.safetensors").open("r+b") as file:
        file.seek(-8, os.SEEK_END)
        file.write(b"damaged!")
    with pytest.raises(slipcli.SlipError, match="damaged"):
        opened(folder)


def test_a_tiny_model_stays_on_pytorch(compiled_folder, monkeypatch):
    monkeypatch.delenv("SLIP_ENGINE")
    assert isinstance(opened(compiled_folder), Detector)
    monkeypatch.setenv("SLIP_ENGINE", "tensorrt")
    with pytest.raises(slipcli.SlipError, match="openvino; pytorch"):
        opened(compiled_folder)


def test_a_model_that_cannot_be_exported_runs_on_pytorch_and_is_tried_once(detector_folder, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(
            Detector,
            "normalised",
            lambda _, pixels: pixels / max(pixels.max().item(), 1) if pixels.any() else pixels * 1.0,
        )
        assert isinstance(opened(detector_folder), Detector)
    assert "PyTorch runs this detector" in capsys.readouterr().err
    assert isinstance(opened(detector_folder), Detector) and "Compiling" not in capsys.readouterr().err


def test_a_graph_that_holds_for_some_sizes_only_is_refused(tmp_path):
    def branching(layer, rows):
        return [layer(rows) if rows.shape[0] % 2 else -layer(rows)]

    with pytest.raises(NotCompilableError, match="same results"):
        examples = [(torch.rand(5, 3), [0])]
        tracing.write_graph(torch.nn.Linear(3, 3), branching, examples, tmp_path / "a.xml", check_on=[torch.rand(4, 3)])


def test_a_review_reads_objects_in_the_arithmetic_that_calibration_will(teacher_folder, rendered, tmp_path):
    pack(rendered / "val.json", tmp_path / "data")
    config = Teacher.read_config(teacher_folder)
    cache = Cache(tmp_path, open_data(tmp_path / "data"), config.dictionary, "teacher", "key")
    fill(cache, teacher_folder, "cpu")
    with running_teacher(teacher_folder, "cpu") as (compiled, _):
        wanted = [own.embeddings for own in embed_objects(compiled, cache.data, range(len(cache.data)))]
    (part,) = map(Part.read, cache.parts)
    np.testing.assert_allclose(part.arrays["embedding"], np.concatenate(wanted), atol=1e-6)


def test_the_teacher_agrees_with_pytorch(teacher_folder):
    original = Teacher.load(teacher_folder, "cpu")
    crops = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
    with running_teacher(teacher_folder, "cpu") as (compiled, _):
        found, wanted = compiled.embed(crops), original.embed(crops)
    assert isinstance(compiled, CompiledTeacher) and ((found * wanted).sum(axis=1) > 0.999).all()
    np.testing.assert_equal(compiled.logits(wanted, "Plane"), original.logits(wanted, "Plane"))


def test_a_graphs_first_call_runs_alone(tmp_path):
    """Two at once can deadlock, but too seldom for a test to wait for that."""
    events, path = [], tmp_path / "a.xml"

    class Watched(runtime.Graph):
        def _run(self, inputs):
            events.append("start")
            time.sleep(0.05)
            events.append("end")
            return super()._run(inputs)

    tracing.write_graph(torch.nn.Linear(3, 3), lambda layer, rows: [layer(rows)], [(torch.rand(5, 3), [0])], path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Watched(path, "fp32"), np.ones((3, 2, 3), np.float32)))
    assert events[:2] == ["start", "end"] and len(events) == 6
