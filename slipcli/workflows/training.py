"""Training a detector."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch

from slipcli.data.dataset import Dataset
from slipcli.data.truth import open_truth
from slipcli.detector.model import Detector
from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.building import Sources, first_detector, origin_digest
from slipcli.detector.train.objective import DetectorObjective
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.detector.train.survey import Survey
from slipcli.engine.opening import compile_ahead
from slipcli.files import StrPath
from slipcli.inference.glance_trial import seen_at_a_glance
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.modeling.devices import Device
from slipcli.modeling.weights import weights_digest
from slipcli.training.loop import Metrics, Trainer, TrainingResult
from slipcli.training.run import RunFolder, open_run
from slipcli.training.sources import digests_of, open_sources
from slipcli.workflows.evaluating import evaluate


def train_detector(
    recipe: StrPath | Mapping[str, Any] | DetectorRecipe,
    output: StrPath,
    *,
    overrides: Iterable[str] = (),
    stop_after: int | None = None,
    device: Device = "auto",
    force: bool = False,
) -> TrainingResult:
    """Pretrain or fine-tune a detector, or resume doing so. Under torchrun, call it on every rank.

    Args:
        recipe: A YAML file, a bundled name such as `simd/detector`, a mapping of the same keys, or a `DetectorRecipe`.
        output: The folder for the model, its logs and its checkpoint.
        overrides: Changes to the recipe, such as `schedule.steps=100`.
        stop_after: Leave a usable model and an unfinished run after this step.
        device: auto, cpu, cuda, cuda:N or mps.
        force: Replace a finished model, or another job's unfinished run.

    Returns:
        Where the run stands, with its last losses and validation figures.
    """
    settings = DetectorRecipe.from_recipe(recipe, overrides)
    reads = [
        settings.start_from,
        settings.teacher,
        settings.mentor,
        settings.model.weights,
        settings.clip.weights if settings.clip else None,
    ]
    with open_run(output, settings.runtime, device, reads=reads, force=force) as (run, ranks):
        sources = open_sources(settings.sources)
        held_out = open_truth(settings.validation.data) if settings.validation.data else None
        settings = DetectorRecipe.from_recipe(settings, ranks.on_first(lambda: _as_it_began(run, settings)))
        torch.manual_seed(settings.seed)
        detector, survey = first_detector(settings, sources)
        survey.report()
        detector.backbone.freeze(settings.model.frozen)
        batches = SceneBatches(settings, sources, detector.dictionary, survey)
        mentor = Detector.load(settings.mentor, ranks.device) if settings.mentor else None
        objective = DetectorObjective(detector.to(ranks.device), settings, batches.short_prompts, mentor)
        validate = partial(_validate, detector, held_out, settings) if held_out is not None else None
        inputs = ranks.on_first(lambda: digests_of(sources, detector.dictionary))
        inputs["its first model"] = ranks.on_first(lambda: origin_digest(settings))
        inputs["its weights"] = ranks.on_first(lambda: weights_digest(settings.model.weights))
        if mentor:
            inputs["its mentor"] = mentor.identity
        trainer = Trainer(
            objective, batches, settings, run, ranks, validate, partial(_try_glances, detector, sources, survey)
        )
        result = trainer.train(inputs, stop_after=stop_after, force=force)
    if result.finished and ranks.is_first:
        compile_ahead(result.folder, "detector", ranks.device)
    return result


def _as_it_began(run: RunFolder, recipe: DetectorRecipe) -> list[str]:
    """Overrides that let an earlier release's run go on without the settings that came later."""
    later = {("model", "oriented"): "false", ("loss", "smoothing"): "0"}
    return [
        f"{section}.{name}={was}"
        for (section, name), was in later.items()
        if name not in getattr(recipe, section).model_fields_set and run.began_without(recipe, section, name)
    ]


def _try_glances(detector: Detector, sources: Sources, survey: Survey) -> None:
    scaled = [(source.data, partial(survey.scale_of, source=source.settings)) for source in sources]
    seen = seen_at_a_glance(sped_up(detector), scaled)
    detector.config = detector.config.model_copy(update={"seen_at_a_glance": seen})


def _validate(detector: Detector, data: Dataset, recipe: DetectorRecipe) -> Metrics:
    has_attributes = recipe.prompts.attributes and data.attribute_origins
    mean = evaluate("atomic" if has_attributes else "detection", data.path, model=detector).mean
    return {"ap": mean.ap, "ap50": mean.ap50} if mean else {}
