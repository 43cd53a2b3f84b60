"""Scoring a model or a predictions file."""

from typing import TYPE_CHECKING

from slipcli.data.truth import open_truth
from slipcli.errors import SlipError, option
from slipcli.files import StrPath, claim, local_path, location
from slipcli.modeling.model_folder import model_files
from slipcli.progress import is_first_rank
from slipcli.scoring.benchmark import Unknown
from slipcli.scoring.coco import Scorer
from slipcli.scoring.evaluator import Evaluator, Outputs
from slipcli.scoring.report import Overlap, Protocol, Report, Rule, Scoring
from slipcli.vocabulary.dictionary_file import load_dictionary

if TYPE_CHECKING:
    from slipcli.detector.interface import AnyDetector


def evaluate(
    protocol: Protocol,
    data: StrPath,
    *,
    model: "StrPath | AnyDetector | None" = None,
    predictions: StrPath | None = None,
    all_subsets: bool = False,
    unknown: Unknown = "ignore",
    rule: Rule = "coco",
    scorer: Scorer = "hotcoco",
    iou: Overlap = "auto",
    scale: float | None = None,
    poses: int | None = None,
    dictionary: StrPath | None = None,
    plot: StrPath | None = None,
    submission: StrPath | None = None,
    save_predictions: StrPath | None = None,
    device: str = "auto",
    force: bool = False,
) -> Report:
    """Score a model or a predictions file. Under torchrun, every rank must call it.

    Args:
        protocol: "atomic" scores single values, "compositional" their combinations, and "detection" the categories.
        data: Annotated shards, or a COCO file.
        model: A detector, or its folder.
        predictions: A predictions file, in place of a model.
        all_subsets: Score single values and combinations in one pass.
        unknown: What a detection counts as if its object's value is unknown: "ignore" or "false-positive".
        rule: "coco" on each image or tile, or the DOTA devkit's "dota" on whole scenes.
        scorer: The library for COCO AP on upright boxes.
        iou: "upright" or "rotated". By default rotated, if the truth and the detections both have corners.
        scale: What to resize images by. By default it is chosen as `detect` chooses it.
        poses: How many flips and turns to average over. By default, the model's own number.
        dictionary: Of a predictions file. By default, the one that the data remembers.
        plot: A chart to write: .png, .svg or .pdf.
        submission: A DOTA submission to write: Task 1 under rotated IoU, else Task 2.
        save_predictions: A file for the model's detections.
        device: auto, cpu, cuda, cuda:N or mps. A loaded model stays where it is.
        force: Replace outputs that exist.

    Returns:
        AP, AP50 and AP75 from 0 to 1, for each prompt, for each subset of dimensions, and as a mean.
    """
    if (model is None) == (predictions is None):
        raise SlipError(f"Give either {option('model')} or {option('predictions')}: one thing is scored at a time.")
    if model is not None and dictionary is not None:
        raise SlipError(f"A model carries its own dictionary. Leave out {option('dictionary')}.")
    if predictions is not None and (save_predictions, scale, poses) != (None, None, None):
        for_models = f"{option('save_predictions')}, {option('scale')} and {option('poses')} are for a model"
        raise SlipError(f"{for_models}. Give {option('model')}, or leave them out.")
    if (submission and protocol != "detection") or (all_subsets and protocol == "detection"):
        raise SlipError(
            f"A submission goes with the detection protocol only, and {option('all_subsets')} with the others."
        )
    scoring = Scoring("compositional" if all_subsets else protocol, rule, unknown, scorer, all_subsets, iou)
    outputs = Outputs(*(location(path) if path else None for path in (plot, submission, save_predictions)))

    with claim(*outputs.paths if is_first_rank() else ()):
        outputs.check([path for path in (data, predictions, dictionary, *model_files(model)) if path], force=force)
        truth = open_truth(data)
        if predictions is not None:
            names = truth.dictionary if truth.dictionary and not dictionary else load_dictionary(dictionary)
            return Evaluator(truth, names, scoring, outputs).evaluate_file(local_path(predictions))

        # Imported here, so that scoring a file does not wait for what a model needs.
        from slipcli.inference.evaluation import evaluate_model

        assert model is not None
        return evaluate_model(model, truth, scoring, outputs, scale=scale, poses=poses, device=device)
