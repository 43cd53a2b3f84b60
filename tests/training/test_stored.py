import json
import shutil

import numpy as np
import pytest
import torch
from torch import nn

from slipcli.data.opening import open_data
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.teacher.model import Teacher


@pytest.fixture
def copy(tmp_path, teacher_folder):
    return shutil.copytree(teacher_folder, tmp_path / "teacher")


def edit(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def test_zeros_inside_the_weights_are_noticed(slip, copy):
    with (copy / "weights.safetensors").open("r+b") as file:
        file.seek(-4096, 2)
        file.write(bytes(512))
    with pytest.raises(SlipError, match=r"weights\.safetensors is damaged"):
        Teacher.load(copy)
    assert "is damaged" in slip("model", "info", copy).error


@pytest.mark.parametrize(
    "change",
    [
        lambda own: own.update(deviation=[0, 0.2, 0.2]),
        lambda own: own.update(mean=[123, 116, 103]),
        lambda own: own["crop"].update(size=10**9),
        lambda own: own["crop"].update(margin=1e12),
        lambda own: own["architecture"]["text_cfg"].update(layers=10**9),
        lambda own: own["architecture"]["vision_cfg"].update(width=10**12),
        lambda own: own["architecture"]["vision_cfg"].update(head_width=999),
        lambda own: own["architecture"]["vision_cfg"].update(mlp_ratio=1e30),
        lambda own: own.pop("categories"),
    ],
)
def test_an_absurd_description_is_named(copy, change):
    edit(copy, change)
    with pytest.raises(SlipError, match=r"model\.json"):
        Teacher.load(copy)


def test_info_lists_the_values_that_training_had(slip, teacher_folder, detector_folder, rendered):
    objects = [own for scene in open_data(rendered / "train.json").scenes() for own in scene.objects.descriptions()]
    seen = {(category, *attribute) for category, attributes in objects for attribute in attributes}
    for folder in (teacher_folder, detector_folder):
        taught = slip("model", "info", folder, "--json").json["taught"]
        assert {(c, d, value) for c in taught for d in taught[c] for value in taught[c][d]} == seen
    assert "Taught values" in slip("model", "info", detector_folder).stdout


@pytest.mark.parametrize("change", [lambda own: own.pop("untaught"), lambda own: own.update(trained_on=[])])
def test_info_does_not_guess_what_is_not_recorded(slip, copy, change):
    edit(copy, change)
    Teacher.load(copy).save(copy)
    assert slip("model", "info", copy, "--json").json["taught"] is None
    assert "are not recorded" in slip("model", "info", copy).stdout


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_a_loaded_model_is_plain_and_can_be_quantised(teacher_folder, detector_folder):
    teacher, detector = Teacher.load(teacher_folder, "cpu"), Detector.load(detector_folder, "cpu")
    for model in (teacher, detector):
        twin = sped_up(model)
        assert nn.Linear in set(map(type, model.modules())) - set(map(type, twin.modules()))
        assert all(own is other for own, other in zip(twin.parameters(), model.parameters(), strict=True))
    crops = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    small = torch.ao.quantization.quantize_dynamic(teacher, {nn.Linear})
    assert not any(type(own) is nn.Linear for own in small.modules())
    assert 0 < np.abs(small.embed(crops) - teacher.embed(crops)).max() < 0.1
