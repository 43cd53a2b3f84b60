"""Tuning and scoring a teacher."""

from collections.abc import Iterable
from pathlib import Path

import torch

from slipcli.data.truth import open_truth
from slipcli.files import StrPath
from slipcli.modeling.ranks import join_ranks
from slipcli.modeling.weights import weights_digest
from slipcli.teacher.accuracy import AccuracyReport, measure_accuracy
from slipcli.teacher.batches import CropBatches
from slipcli.teacher.model import Teacher, TeacherConfig
from slipcli.teacher.pretrained import CLIP_DEVIATION, CLIP_MEAN, architecture_of, load_clip
from slipcli.teacher.recipe import TeacherRecipe
from slipcli.training.loop import Trainer, TrainingResult
from slipcli.training.run import RunFolder
from slipcli.training.sources import annotated_in, dictionary_for, digest_of, fingerprints_of, open_sources, teaching


def tune_teacher(
    recipe: StrPath,
    output: StrPath,
    *,
    overrides: Iterable[str] = (),
    stop_after: int | None = None,
    force: bool = False,
) -> TrainingResult:
    """Tune CLIP on attribute labels. Under torchrun, call it on every rank."""
    settings = TeacherRecipe.from_recipe(recipe, overrides)
    run = RunFolder(Path(output))
    run.refuse_inputs(settings.model.weights)
    run.refuse_overwrite(force=force)
    sources = open_sources(settings.sources)
    held_out = open_truth(settings.validation.data) if settings.validation.data else None
    dictionary = dictionary_for(sources, settings.dictionary)
    batches = CropBatches(settings, sources, dictionary)
    categories = annotated_in(sources, dictionary)
    config = TeacherConfig(
        dictionary=dictionary,
        categories=categories,
        **teaching(batches.taught, dictionary, categories),
        trained_on=tuple(sorted(fingerprints_of(sources))),
        mean=CLIP_MEAN,
        deviation=CLIP_DEVIATION,
        architecture=architecture_of(settings.model),
        crop=settings.crop,
    )
    from slipcli.teacher.objective import TeacherObjective  # peft takes seconds to import, and only tuning needs it

    with join_ranks() as ranks:
        torch.manual_seed(settings.seed)
        teacher = Teacher(config, load_clip(settings.model, settings.crop.size))
        objective = TeacherObjective(teacher, settings.lora, train_all=settings.train_all)
        validate = (lambda: measure_accuracy(teacher, held_out, ranks).mean) if held_out is not None else None
        trainer = Trainer(objective, batches, settings, run, ranks, validate)
        inputs = {"its data": digest_of(sources, dictionary), "its weights": weights_digest(settings.model.weights)}
        return trainer.train(inputs, stop_after=stop_after, force=force)


def evaluate_teacher(teacher: StrPath, data: StrPath) -> AccuracyReport:
    """Accuracy per category and dimension, with the teacher choosing among all the dictionary's values."""
    truth = open_truth(data)
    with join_ranks() as ranks:
        return measure_accuracy(Teacher.load(teacher, ranks.device), truth, ranks)
