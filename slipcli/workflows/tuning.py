"""Tuning and scoring a teacher."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from slipcli.data.truth import open_truth
from slipcli.engine.opening import compile_ahead, running_teacher
from slipcli.files import StrPath
from slipcli.modeling.hardware import Device
from slipcli.progress import note
from slipcli.teacher.accuracy import AccuracyReport, measure_accuracy
from slipcli.teacher.crops import CropSettings

if TYPE_CHECKING:  # scoring needs no torch, which takes seconds to import
    from slipcli.teacher.model import Teacher
    from slipcli.teacher.recipe import TeacherRecipe
    from slipcli.training.loop import TrainingResult
    from slipcli.training.recipe import SourceSettings
    from slipcli.training.run import RunFolder
    from slipcli.training.sources import OpenSource


def tune_teacher(
    recipe: "StrPath | Mapping[str, Any] | TeacherRecipe",
    output: StrPath,
    *,
    overrides: Iterable[str] = (),
    stop_after: int | None = None,
    device: Device = "auto",
    force: bool = False,
) -> "TrainingResult":
    """Tune CLIP on attribute labels, or resume doing so. Under torchrun, call it on every rank.

    Args:
        recipe: A YAML file, a bundled name such as `simd/teacher`, a mapping of the same keys, or a `TeacherRecipe`.
        output: The folder for the model, its logs and its checkpoint.
        overrides: Changes to the recipe, such as `schedule.steps=100`.
        stop_after: Leave a usable model and an unfinished run after this step.
        device: auto, cpu, cuda, cuda:N or mps.
        force: Replace a finished model, or another job's unfinished run.

    Returns:
        Where the run stands, with its last losses and validation figures.
    """
    import torch

    from slipcli.modeling.weights import weights_digest
    from slipcli.teacher.batches import CropBatches
    from slipcli.teacher.model import Teacher, TeacherConfig
    from slipcli.teacher.pretrained import CLIP_DEVIATION, CLIP_MEAN, architecture_of, load_clip
    from slipcli.teacher.recipe import TeacherRecipe
    from slipcli.training.loop import Trainer
    from slipcli.training.run import open_run
    from slipcli.training.sources import (
        annotated_in,
        dictionary_for,
        digests_of,
        fingerprints_of,
        open_sources,
        teaching,
    )

    settings = TeacherRecipe.from_recipe(recipe, overrides)
    reads = [settings.model.weights, settings.image_weights]
    with open_run(output, settings.runtime, device, reads=reads, force=force) as (run, ranks):
        sources = open_sources(settings.sources)
        held_out = open_truth(settings.validation.data) if settings.validation.data else None
        dictionary = dictionary_for(sources, settings.dictionary)
        crop = ranks.on_first(lambda: _crop_settings(settings, sources, run))
        batches = CropBatches(settings.model_copy(update={"crop": crop}), sources, dictionary)
        categories = annotated_in(sources, dictionary)
        config = TeacherConfig(
            dictionary=dictionary,
            categories=categories,
            **teaching(batches.taught, dictionary, categories),
            trained_on=tuple(sorted(fingerprints_of(sources))),
            mean=CLIP_MEAN,
            deviation=CLIP_DEVIATION,
            architecture=architecture_of(settings.model),
            crop=crop,
        )
        from slipcli.teacher.objective import TeacherObjective  # peft takes seconds to import

        torch.manual_seed(settings.seed)
        teacher = Teacher(config, load_clip(settings.model, settings.crop.size, settings.image_weights))
        objective = TeacherObjective(teacher, settings.lora, train_all=settings.train_all)
        validate = (lambda: measure_accuracy(teacher, held_out, ranks).mean) if held_out is not None else None
        trainer = Trainer(objective, batches, settings, run, ranks, validate)
        inputs = ranks.on_first(lambda: digests_of(sources, dictionary))
        inputs["its weights"] = ranks.on_first(lambda: weights_digest(settings.model.weights))
        result = trainer.train(inputs, stop_after=stop_after, force=force)
    if result.finished and ranks.is_first:
        compile_ahead(result.folder, "teacher", ranks.device)
    return result


def _crop_settings(
    recipe: "TeacherRecipe", sources: "list[OpenSource[SourceSettings]]", run: "RunFolder"
) -> CropSettings:
    """A teacher crops along objects only if it learns from such crops."""
    if recipe.crop.oriented is not None:
        return recipe.crop
    began_upright = run.began_without(recipe, "crop", "oriented")
    oriented = not began_upright and any(source.data.oriented_objects for source in sources)
    if oriented:
        note("The objects have corners, so each is cropped alone, along its long axis.")
    return recipe.crop.model_copy(update={"oriented": oriented})


def evaluate_teacher(teacher: "StrPath | Teacher", data: StrPath, *, device: Device = "auto") -> AccuracyReport:
    """Measure how often a teacher's first choice is right. Under torchrun, call it on every rank.

    Args:
        teacher: Its folder, or a loaded teacher, which stays on its own device.
        data: A shard folder or a COCO file, with annotated attributes.
        device: auto, cpu, cuda, cuda:N or mps.

    Returns:
        Accuracy for each category and dimension, with the teacher choosing among all the dictionary's values.
    """
    truth = open_truth(data)
    with running_teacher(teacher, device) as (model, ranks):
        return measure_accuracy(model, truth, ranks)
