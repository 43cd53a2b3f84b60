import json
import os
import runpy
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import nms

from slipcli.detector.model import Detector
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.released.checkpoints import detector_weights
from slipcli.released.models import blank_detector
from slipcli.teacher.model import Teacher
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.workflows.models import import_model


@pytest.fixture(scope="module")
def standins(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["standin.py", str(folder)])
        runpy.run_path(str(real_data / "released/standin.py"), run_name="__main__")
    return folder


@pytest.fixture(scope="module")
def expected(real_data):
    return json.loads((real_data / "released/expected.json").read_text())


@pytest.fixture(scope="module")
def detector(standins):
    import_model(standins / "SLIP_RS_T.pth", standins / "detector", teacher=standins / "remoteclip_ft.pth")
    return sped_up(Detector.load(standins / "detector", "cpu"))


@pytest.fixture(scope="module")
def image(real_data):
    return np.array(Image.open(real_data / "released/input.png").convert("RGB"))


def test_text_embeddings(detector, expected):
    wanted = expected["text_embeddings_first_8"]
    np.testing.assert_allclose(detector.embed_prompts(list(wanted))[:, :8], list(wanted.values()), atol=2e-5)


def test_pyramid_and_proposals(detector, expected, image):
    with torch.no_grad():
        pyramid = detector.pyramid([torch.from_numpy(image)])
    for (level,), wanted in zip(pyramid.maps, expected["pyramid"], strict=True):
        assert list(level.shape) == wanted["shape"]
        assert [level.mean(), level.std()] == pytest.approx([wanted["mean"], wanted["std"]], abs=1e-4)
        assert level[:4, 1, 2].tolist() == pytest.approx(wanted["channel_0_to_3_at_row_1_column_2"], abs=1e-3)
    ((boxes, scores, _),) = detector.proposer.propose(pyramid, [image.shape[:2]], 3000)
    assert len(boxes) == expected["proposal_count"]
    np.testing.assert_allclose(
        torch.column_stack([boxes, scores])[:10], expected["top_proposals_xyxy_score"], atol=2e-3
    )


def test_detections(detector, expected, image):
    ((boxes, embeddings, _),) = detector.regions([image])
    for prompt, wanted in expected["top_detections_xyxy_score"].items():
        scores = (
            detector.logit_scale.detach().exp() * (embeddings @ torch.tensor(detector.embed_prompts([prompt])[0]))
        ).sigmoid()
        best = nms(boxes, scores, 0.5)[:10]
        np.testing.assert_allclose(np.column_stack([boxes, scores])[best], wanted, atol=5e-3)


def test_an_imported_model_keeps_its_spelling_and_the_typed_order(detector):
    prompt = parse_prompt("jet + plane + Aerial Support Aircraft", detector.dictionary, keep_order=detector.keep_order)
    assert str(prompt) == "Plane + Jet + AerialSupport Aircraft"


def test_the_teacher_is_not_given_its_lora_twice(slip, standins):
    assert (
        slip("model", "import", standins / "remoteclip_ft.pth", "-o", standins / "t", "--json").json["kind"]
        == "teacher"
    )
    released = torch.load(standins / "remoteclip_ft.pth", weights_only=False, mmap=True)["model"]
    attention = Teacher.load(standins / "t", "cpu").clip.visual.transformer.resblocks[3].attn
    assert torch.equal(
        attention.in_proj_weight[768:1536], released["visual.transformer.resblocks.3.attn.k_proj.weight"]
    )


def test_the_large_layout_fits(real_data):
    rows = (line.split(": ") for line in (real_data / "released/detector-large.keys").read_text().splitlines())
    with torch.device("meta"):
        weights = detector_weights({key: torch.empty(json.loads(shape)) for key, shape in rows}, {})
        wanted = blank_detector("convnext_large").state_dict()
    del wanted["part_embeddings"]
    assert {key: own.shape for key, own in weights.items()} == {key: own.shape for key, own in wanted.items()}


def test_a_detector_asks_for_its_teacher(slip, standins):
    assert "--teacher" in slip("model", "import", standins / "SLIP_RS_T.pth", "-o", standins / "none").error
    assert not (standins / "none").exists()


def test_pickled_code_is_not_run(slip, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": {}, "args": Planted()}, tmp_path / "planted.pth")
    assert "no pickled code" in slip("model", "import", tmp_path / "planted.pth", "-o", tmp_path / "out").error
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"<html>Not found</html>"])
def test_a_failed_download_is_named(slip, tmp_path, content):
    (tmp_path / "weights.pth").write_bytes(content)
    assert "weights.pth" in slip("model", "import", tmp_path / "weights.pth", "-o", tmp_path / "out").error
