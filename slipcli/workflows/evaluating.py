"""Scoring a model or a predictions file."""

from pathlib import Path
from typing import TYPE_CHECKING

from slipcli.data.dataset import Dataset
from slipcli.data.truth import open_truth
from slipcli.errors import SlipError
from slipcli.files import StrPath
from slipcli.modeling.model_folder import model_files
from slipcli.progress import track
from slipcli.scoring.benchmark import Unknown
from slipcli.scoring.coco import Scorer
from slipcli.scoring.evaluator import Evaluator, Outputs
from slipcli.scoring.report import Protocol, Report, Rule, Scoring
from slipcli.structures.detections import Detections
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.prompts import Prompt

if TYPE_CHECKING:
    from slipcli.detector.model import Detector


def evaluate(
    protocol: Protocol,
    data: StrPath,
    *,
    model: "StrPath | Detector | None" = None,
    predictions: StrPath | None = None,
    all_subsets: bool = False,
    unknown: Unknown = "ignore",
    rule: Rule = "coco",
    scorer: Scorer = "hotcoco",
    scale: float | None = None,
    poses: int | None = None,
    dictionary: StrPath | None = None,
    plot: StrPath | None = None,
    submission: StrPath | None = None,
    save_predictions: StrPath | None = None,
    force: bool = False,
) -> Report:
    """Score `model` (a folder or a loaded detector) or `predictions`. Under torchrun, every rank must call it."""
    if (model is None) == (predictions is None):
        raise SlipError("Give either --model or --predictions: one thing is scored at a time.")
    if model is not None and dictionary is not None:
        raise SlipError("A model carries its own dictionary. Leave out --dictionary.")
    if predictions is not None and (save_predictions, scale, poses) != (None, None, None):
        raise SlipError("--save-predictions, --scale and --poses are for a model. Give --model, or leave them out.")
    if (submission and protocol != "detection") or (all_subsets and protocol == "detection"):
        raise SlipError("A submission goes with the detection protocol only, and all_subsets with the others.")
    scoring = Scoring("compositional" if all_subsets else protocol, rule, unknown, scorer, all_subsets)
    outputs = Outputs(*(Path(path) if path else None for path in (plot, submission, save_predictions)))
    outputs.check([Path(path) for path in (data, predictions, dictionary, *model_files(model)) if path], force=force)
    if model is not None:
        return _evaluate_model(model, open_truth(data), scoring, outputs, scale, poses)
    assert predictions is not None
    evaluator = Evaluator(open_truth(data), load_dictionary(dictionary), scoring, outputs)
    return evaluator.evaluate_file(Path(predictions))


def _evaluate_model(
    model: "StrPath | Detector",
    data: Dataset,
    scoring: Scoring,
    outputs: Outputs,
    scale: float | None,
    poses: int | None,
) -> Report:
    # Imported here, so that scoring a file does not wait for torch.
    from slipcli.detector.model import Detector
    from slipcli.inference.answering import PromptEmbeddings, answer
    from slipcli.inference.sliding_window import SlidingWindow
    from slipcli.modeling.ranks import join_ranks

    with join_ranks() as ranks:
        detector = model if isinstance(model, Detector) else Detector.load(model, ranks.device)
        evaluator = Evaluator(data, detector.dictionary, scoring, outputs, detector.categories)
        embedded, scanner = (
            PromptEmbeddings(detector, evaluator.prompts),
            SlidingWindow(detector, scale=scale, poses=poses),
        )
        parts, seen = [], 0
        share = range(ranks.rank, len(data), ranks.size)
        for number in track(share, "Detecting", len(share)):
            sample = data[evaluator.indices[number]]
            with sample.raster() as raster:
                parts.append(answer(scanner.scan(raster, sample.scene.gsd), embedded).in_image(number))
            seen += sample.scene.fingerprint in detector.trained_on
        shares = ranks.gather((Detections.concatenate(parts), seen))
        found, seen = Detections.concatenate([part for part, _ in shares]), sum(count for _, count in shares)
        notes = _notes_on_model(detector, evaluator.prompts, seen, len(data))
        return ranks.on_first(lambda: evaluator.evaluate(found, notes, seen))


def _notes_on_model(detector: "Detector", prompts: list[Prompt], seen: int, images: int) -> list[str]:
    notes = []
    if seen:
        notes.append(f"The model trained on {seen:,} of these {images:,} images, so the figures flatter it.")
    if new := sorted({prompt.category for prompt in prompts} - set(detector.categories)):
        notes.append(f"The model never trained on {', '.join(new)}. Those figures are zero-shot.")
    return notes
