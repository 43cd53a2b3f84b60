"""No tensor is on the wrong device, and a GPU seldom has to wait for the host."""

import numpy as np
import pytest

from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.building import first_detector
from slipcli.detector.train.objective import DetectorObjective
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.modeling.ranks import Ranks
from slipcli.training.feed import Feed
from slipcli.training.sources import open_sources
from slipcli.training.stepper import Stepper
from tests.mock_gpu import mock_gpu
from tests.processes import in_own_process
from tests.tiny import detector_recipe


def _step_and_detect(path, overrides):
    recipe = DetectorRecipe.from_recipe(path, ["runtime.precision=auto", "schedule.max_gradient_norm=1", *overrides])
    sources = open_sources(recipe.sources)
    detector, survey = first_detector(recipe, sources)
    detector.backbone.freeze()
    batches = SceneBatches(recipe, sources, detector.dictionary, survey)
    objective = DetectorObjective(detector, recipe, batches.short_prompts)
    with mock_gpu() as gpu:
        ranks = Ranks(0, 1, gpu.device)
        stepper, passes = Stepper(objective, recipe.schedule, recipe.runtime, ranks), Feed(batches, ranks, 1, 3, 0)[0]
        with gpu.counting() as waits:
            stepper.step(passes, 1e-3)
        found = detector.eval().regions([np.zeros((64, 96, 3), np.uint8)] * 2, poses=2)
    assert len(found) == 2
    assert all(np.isfinite(own.embeddings.numpy()).all() and len(own.boxes) for own in found)
    return waits


@pytest.mark.parametrize("overrides", [[], ["model.oriented=true", "sampling.assigner=max-iou"]])
def test_a_training_step_waits_for_a_gpu_a_handful_of_times(teacher_folder, rendered, tmp_path, overrides):
    path = detector_recipe(tmp_path / "recipe.yaml", rendered / "train.json", teacher_folder)
    waits = in_own_process(_step_and_detect, path, overrides)
    assert waits.total() <= 4, waits
