"""Training a detector."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch

from slipcli.data.dataset import Dataset
from slipcli.data.truth import open_truth
from slipcli.detector.model import Detector
from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.building import from_teacher, to_fine_tune
from slipcli.detector.train.objective import DetectorObjective
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.files import StrPath
from slipcli.modeling.model_folder import model_identity
from slipcli.modeling.ranks import join_ranks
from slipcli.modeling.weights import weights_digest
from slipcli.training.loop import Metrics, Trainer, TrainingResult
from slipcli.training.run import RunFolder
from slipcli.training.sources import digest_of, open_sources
from slipcli.workflows.evaluating import evaluate


def train_detector(
    recipe: StrPath,
    output: StrPath,
    *,
    overrides: Iterable[str] = (),
    stop_after: int | None = None,
    force: bool = False,
) -> TrainingResult:
    """Pretrain or fine-tune a detector. Under torchrun, call it on every rank."""
    settings = DetectorRecipe.from_recipe(recipe, overrides)
    origin = settings.start_from or settings.teacher
    assert origin is not None
    run = RunFolder(Path(output))
    run.refuse_inputs(settings.start_from, settings.teacher, settings.model.weights)
    run.refuse_overwrite(force=force)
    sources = open_sources(settings.sources)
    held_out = open_truth(settings.validation.data) if settings.validation.data else None
    with join_ranks() as ranks:
        torch.manual_seed(settings.seed)
        detector = (to_fine_tune if settings.start_from else from_teacher)(origin, settings, sources)
        detector.backbone.freeze(settings.model.frozen)
        batches = SceneBatches(settings, sources, detector.dictionary)
        objective = DetectorObjective(detector.to(ranks.device), settings, batches.short_prompts)
        validate = partial(_validate, detector, held_out, settings) if held_out is not None else None
        inputs = {"its data": digest_of(sources, detector.dictionary), "its first model": model_identity(origin)}
        inputs["its weights"] = weights_digest(settings.model.weights)
        trainer = Trainer(objective, batches, settings, run, ranks, validate)
        return trainer.train(inputs, stop_after=stop_after, force=force)


def _validate(detector: Detector, data: Dataset, recipe: DetectorRecipe) -> Metrics:
    has_attributes = recipe.prompts.attributes and data.attribute_origins
    mean = evaluate("atomic" if has_attributes else "detection", data.path, model=detector).mean
    return {"ap": mean.ap, "ap50": mean.ap50} if mean else {}
