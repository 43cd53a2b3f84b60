"""Scoring a detector on a data set, over any number of ranks."""

from dataclasses import replace

from slipcli.data.dataset import Dataset
from slipcli.data.known_scenes import KnownScenes
from slipcli.detector.interface import AnyDetector
from slipcli.engine.opening import running_detector
from slipcli.errors import option
from slipcli.files import StrPath
from slipcli.inference.answering import PromptEmbeddings, answer
from slipcli.inference.samples import DataScanner
from slipcli.inference.sliding_window import SlidingWindow
from slipcli.modeling.hardware import Device
from slipcli.progress import track
from slipcli.scoring.evaluator import Evaluator, Outputs
from slipcli.scoring.report import Report, Scoring
from slipcli.structures.detections import Detections
from slipcli.vocabulary.prompts import Prompt


def evaluate_model(
    model: StrPath | AnyDetector,
    data: Dataset,
    scoring: Scoring,
    outputs: Outputs,
    *,
    scale: float | None = None,
    poses: int | None = None,
    device: Device = "auto",
) -> Report:
    mend = f"Lower {option('scale')}, or end other jobs."
    with running_detector(model, device, to_save_memory=mend) as (detector, ranks):
        evaluator = Evaluator(data, detector.dictionary, scoring, outputs, detector.categories)
        prompts = PromptEmbeddings(detector, evaluator.prompts)
        # A model that is still in training has no folder, and validates at the scale that it is learning.
        window = SlidingWindow(detector, scale=scale, poses=poses)
        scanner = DataScanner(window, data, is_like_training=not hasattr(detector, "folder"))

        numbers = range(ranks.rank, len(data), ranks.size)
        scanned = track(scanner.scan(evaluator.indices[number] for number in numbers), "Detecting", len(numbers))
        parts, seen, trained_on = [], 0, KnownScenes(detector.trained_on)
        for own, number in zip(scanned, numbers, strict=True):
            parts.append(answer(own.tiles, prompts).in_image(number))
            seen += own.sample in trained_on

        shares = ranks.gather((Detections.concatenate(parts), seen))
        found, seen = Detections.concatenate([part for part, _ in shares]), sum(count for _, count in shares)
        notes = _notes(detector, evaluator.prompts, seen, len(data))
        report = ranks.on_first(lambda: evaluator.evaluate(found, notes, seen))
        return replace(report, scales={own.source: own.scale for own in scanner.scales}, hardware=ranks.hardware)


def _notes(detector: AnyDetector, prompts: list[Prompt], seen: int, images: int) -> list[str]:
    notes = []
    if seen:
        notes.append(f"The model trained on {seen:,} of these {images:,} images, so the figures flatter it.")
    if new := sorted({prompt.category for prompt in prompts} - set(detector.categories)):
        notes.append(f"The model never trained on {', '.join(new)}. Those figures are zero-shot.")
    return notes
