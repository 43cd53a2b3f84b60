import json
import os

import numpy as np
import pytest
import torch
from PIL import Image

import slipcli
from slipcli.detector.interface import Regions
from slipcli.inference import onnx_file
from slipcli.structures.nms import nms
from slipcli.workflows.models import export_model
from tests.engine.conftest import variant

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

PROMPTS = ["Ship", "Plane + Jet + Transport Aircraft"]


def test_onnx_runtime_gives_slips_detections(detector_folder, scene, tmp_path, slip, monkeypatch):
    monkeypatch.setenv("SLIP_ENGINE", "pytorch")
    model, file = variant(detector_folder, tmp_path / "model", oriented=True, scale=0.5), tmp_path / "detector.onnx"
    report = slip(
        "model", "export", model, "-o", file, "-p", PROMPTS[0], "-p", PROMPTS[1], "--min-score", 0.1, "--json"
    )
    assert report.json["prompts"] == PROMPTS
    session = onnxruntime.InferenceSession(file)
    assert json.loads(session.get_modelmeta().custom_metadata_map["prompts"]) == PROMPTS
    assert b"slipcli" not in file.read_bytes()  # no path of this machine

    for size in [(200, 150), (300, 66)]:  # which halve exactly, since one level of grey can change a close contest
        pixels = np.asarray(Image.open(scene).convert("RGB").resize(size))
        boxes, scores, prompts, corners = session.run(None, {"image": pixels})
        (wanted,) = slipcli.detect(pixels, model=model, prompts=PROMPTS, min_score=0.1, scale=0.5).images
        assert len(wanted) > 10 and len(boxes) == len(wanted) and (np.diff(scores) <= 0).all()
        is_same = wanted.prompts[:, None] == np.array(PROMPTS)[prompts]
        is_same &= np.abs(wanted.scores[:, None] - scores) < 0.002
        is_same &= np.abs(wanted.boxes[:, None] - boxes).max(axis=2) < 1
        is_same &= np.abs(wanted.outlines[:, None] - corners).max(axis=(2, 3)) < 1
        assert is_same.any(axis=1).all()


def test_upright_nms_in_a_graph_equals_slips_even_along_a_chain():
    """Each box of the row strikes out the next, which then strikes out none."""
    random = np.random.default_rng(0)
    corners = np.vstack([random.uniform(0, 60, (80, 2)), [(100 + 5 * n, 100) for n in range(40)]])
    boxes = np.hstack([corners, corners + 20])
    logits = np.vstack([random.normal(size=(80, 3)).round(1), np.linspace([3] * 3, 1, 40)]).astype(np.float32)
    rivals = onnx_file._rivals(Regions(torch.tensor(boxes), None))
    found = onnx_file._survivors(*rivals, torch.tensor(logits), torch.tensor(logits >= 0))
    assert found.nonzero().tolist() == sorted(np.column_stack(nms(boxes, logits, 0, 1000)).tolist())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("detector.pt", {}, "does not end in .onnx"),
        ("detector.onnx", {"prompts": "Plane + Jett"}, "Jet"),
        ("detector.onnx", {"min_score": 2}, "not a score"),
        ("detector.onnx", {"scale": 0}, "Give a number from"),
    ],
)
def test_mistakes_are_refused_before_the_work(detector_folder, tmp_path, name, options, message):
    with pytest.raises(slipcli.SlipError, match=message):
        export_model(detector_folder, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
