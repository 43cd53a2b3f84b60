import pytest
import torch

from slipcli.errors import SlipError
from slipcli.training.muon import Muon, hidden_matrices, orthogonalised
from slipcli.workflows.training import train_detector
from tests.tiny import detector_recipe


@pytest.mark.parametrize("shape", [(40, 90), (90, 40)])
def test_singular_vectors_stay_and_singular_values_come_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < values.diag().min() < values.diag().max() < 1.3


def test_its_steps_are_those_of_torchs_muon():
    generator = torch.Generator().manual_seed(0)
    ours, theirs = torch.zeros(40, 8, 3, 3), torch.zeros(40, 72)
    options = {"momentum": 0.9, "ns_steps": 4, "adjust_lr_fn": "match_rms_adamw"}
    optimisers = [
        Muon([{"params": [ours], "lr": 0.1, "weight_decay": 0.5}], torch.float32),
        torch.optim.Muon([theirs], lr=0.2, weight_decay=0.25, **options),
    ]
    for _ in range(3):
        ours.grad = torch.randn(ours.shape, generator=generator)
        theirs.grad = ours.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * theirs.norm()  # torch's is in bf16


def test_a_module_that_the_model_lacks_is_an_error():
    with pytest.raises(SlipError, match=r"no module 'haed'.*head"):
        hidden_matrices(torch.nn.ModuleDict({"head": torch.nn.Linear(40, 40)}), ["haed"])


def test_a_run_with_muon_and_a_mentor_resumes_to_the_same_bytes(tmp_path, rendered, detector_folder):
    recipe = detector_recipe(tmp_path / "recipe.yaml", rendered / "train.json", None, mentor=str(detector_folder))
    changes = [f"start_from={detector_folder}", "model.depths=[1, 1, 1, 1]", "schedule.muon=[head]"]
    train_detector(recipe, tmp_path / "broken", overrides=changes, stop_after=2)
    folders = [train_detector(recipe, tmp_path / name, overrides=changes).folder for name in ("broken", "whole")]
    assert len({(folder / "weights.safetensors").read_bytes() for folder in folders}) == 1
