import json
import stat

import numpy as np
import pytest
import torch

from slipcli.errors import SlipError
from slipcli.modeling.devices import choose_device, inference_precision
from slipcli.modeling.ranks import Ranks
from slipcli.teacher.batches import CropBatches
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.model import Teacher
from slipcli.teacher.objective import TeacherObjective
from slipcli.teacher.recipe import TeacherRecipe
from slipcli.training.feed import Feed
from slipcli.training.sources import open_sources
from slipcli.training.stepper import Stepper
from tests.mock_gpu import mock_gpu
from tests.processes import in_own_process
from tests.tiny import teacher_recipe

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which torch has no GPU")


@pytest.fixture
def tune(tmp_path, rendered):
    return "teacher", "tune", teacher_recipe(tmp_path / "r.yaml", rendered / "train.json"), "-o", tmp_path / "run"


@without_gpu
def test_gpus_that_torch_cannot_use_are_an_error(slip, tune, tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'NVIDIA A100, 535.1'\necho 'NVIDIA A100, 535.1'\n")
    tool.chmod(stat.S_IRWXU)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    error = slip(*tune).error
    assert all(part in error for part in ("2 GPU(s) (NVIDIA A100, driver 535.1)", "update the driver", "--device cpu"))
    assert choose_device("CPU").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device().type == "cpu"


@without_gpu
@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "Choose from"), ("cuda:1", "No NVIDIA GPU"), ("cuda:-1", "not a")]
)
def test_a_device_that_is_not_there_is_named(name, message, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(SlipError, match=message):
        choose_device(name)


def test_a_run_says_and_records_what_each_stretch_ran_on(slip, tune, tmp_path):
    assert "Running on cpu in fp32, as one process." in slip(*tune, "--device=cpu", "--stop-after=1").stderr
    assert slip(*tune, "--device=cpu", "--set=runtime.precision=bf16", "--json").json["hardware"]["precision"] == "bf16"
    stretches = json.loads((tmp_path / "run/run.json").read_text())["ran_on"]
    assert [(own["from_step"], own["device"], own["precision"]) for own in stretches] == [
        (1, "cpu", "fp32"),
        (2, "cpu", "bf16"),
    ]


def test_running_out_of_memory_names_the_mend(slip, tune, monkeypatch):
    monkeypatch.setattr(Teacher, "forward", lambda self, crops: crops.new_empty(2**60))
    assert "ran out of memory. Raise runtime.accumulate" in slip(*tune).error


def _mistakes():
    with mock_gpu() as gpu:
        on_host, on_gpu = torch.ones(3), torch.ones(3, device=gpu.device)
        for mistake in (lambda: on_gpu[1:].exp() + on_host[1:], lambda: on_host[on_gpu.long()], on_gpu.numpy):
            with pytest.raises((RuntimeError, TypeError), match="GPU"):
                mistake()
        with gpu.counting() as waits:
            on_gpu.sum().item(), on_gpu[on_gpu > 0], on_gpu.cpu(), torch.tensor([1], device=gpu.device), on_gpu[[0]]
            on_gpu * 2, on_host.to(gpu.device, non_blocking=True), on_gpu[on_gpu.long()], on_host.tolist()
        return waits.total()


def test_the_mock_gpu_notices_mix_ups_and_waits():
    assert in_own_process(_mistakes) == 5


def _read_on_the_mock_gpu(folder, path):
    recipe = TeacherRecipe.from_recipe(path)
    data, teacher = open_sources(recipe.sources)[0].data, Teacher.load(folder, "cpu")
    wanted = next(embed_objects(teacher, data, [0])).embeddings
    wanted_logits = teacher.logits(wanted, "Plane")
    with mock_gpu() as gpu:
        teacher.to(gpu.device).eval()
        with gpu.counting() as waits:
            found = next(embed_objects(teacher, data, [0])).embeddings
            logits = teacher.logits(wanted, "Plane")
        with inference_precision(gpu.device):
            assert torch.backends.cuda.matmul.fp32_precision == "tf32"
        assert torch.backends.cuda.matmul.fp32_precision != "tf32"
    assert 0 < np.abs(found - wanted).max() < 0.05  # in half precision
    for dimension, own in logits.items():
        np.testing.assert_allclose(own, wanted_logits[dimension], atol=1e-4)
    return waits


def test_the_teacher_waits_for_a_gpu_only_to_fetch_its_answers(teacher_folder, tune):
    waits = in_own_process(_read_on_the_mock_gpu, teacher_folder, tune[2])
    assert waits.total() == 2, waits


def _step_on_the_mock_gpu(folder, path):
    recipe = TeacherRecipe.from_recipe(path, ["runtime.precision=auto", "schedule.max_gradient_norm=1"])
    teacher = Teacher.load(folder, "cpu")
    batches = CropBatches(recipe, open_sources(recipe.sources), teacher.dictionary)
    objective = TeacherObjective(teacher, recipe.lora, train_all=True)
    with mock_gpu() as gpu:
        ranks = Ranks(0, 1, gpu.device)
        stepper, passes = Stepper(objective, recipe.schedule, recipe.runtime, ranks), Feed(batches, ranks, 2, 4, 0)[0]
        before = stepper.step(passes, 1e-3)
        with gpu.counting() as waits:
            after = stepper.step(passes, 1e-3)
    assert after["sacl"] < before["sacl"]
    return waits


def test_a_training_step_waits_for_a_gpu_once(teacher_folder, tune):
    waits = in_own_process(_step_on_the_mock_gpu, teacher_folder, tune[2])
    assert waits.total() == 1, waits
