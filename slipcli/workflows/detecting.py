"""Asking imagery a question."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from slipcli.care.thresholds import Thresholds
from slipcli.detector.model import Detector
from slipcli.errors import SlipError
from slipcli.files import StrPath, refuse_overwrite
from slipcli.inference.imagery import Imagery, Scan, list_imagery
from slipcli.inference.queries import Answer, Description, Limits, Search
from slipcli.inference.sliding_window import OVERLAP, TILE, SlidingWindow
from slipcli.modeling.model_folder import model_files
from slipcli.outputs.files import OutputFiles
from slipcli.outputs.results import ImageDetections
from slipcli.progress import track
from slipcli.raster.base import Pixels, Raster
from slipcli.structures.objects import column

BOX_DECIMALS, SCORE_DECIMALS = 3, 6


@dataclass(frozen=True)
class Findings:
    images: list[ImageDetections]
    counts: dict[str, int]  # for each prompt, or for each category if objects were described
    described: bool
    min_score: float
    outputs: list[Path]
    notes: list[str]


def detect(
    images: StrPath | Pixels | Sequence[StrPath | Pixels],
    *,
    model: StrPath | Detector,
    prompts: str | Sequence[str] = (),
    output: StrPath | Sequence[StrPath] = (),
    min_score: float | None = None,
    max_detections: int | None = None,
    thresholds: StrPath | None = None,
    free_text: bool = False,
    index: StrPath | None = None,
    gsd: float | None = None,
    scale: float | None = None,
    poses: int | None = None,
    tile: int = TILE,
    overlap: int = OVERLAP,
    batch_size: int | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    ignore_exif: bool = False,
    force: bool = False,
) -> Findings:
    """Find what `prompts` name in files, folders or uint8 RGB arrays. With no prompt, describe every object."""
    _check_numbers(min_score, gsd=gsd, scale=scale, max_detections=max_detections, batch_size=batch_size)
    sources = list_imagery(_listed(images))
    names = [str(source) if isinstance(source, Path) else f"array{n}" for n, source in enumerate(sources)]
    files = OutputFiles(list(map(Path, _listed(output))), names)
    refuse_overwrite(*files.paths, force=force, inputs=_inputs(sources, thresholds, model))
    imagery = Imagery(gsd, bands, nodata, ignore_exif, Path(index) if index else None)
    for source in sources:  # so that a long job does not stop halfway
        with imagery.open(source) as raster:
            files.check_raster(raster)

    detector = model if isinstance(model, Detector) else Detector.load(model)
    scanner = SlidingWindow(detector, tile, overlap, scale, batch_size, poses)
    if thresholds is not None and scanner.pose_count != detector.config.poses:
        raise SlipError(f"{thresholds} holds only for the model's own number of poses. Leave out --poses.")
    limits, texts = Limits(min_score, max_detections, _read_thresholds(thresholds, detector)), _listed(prompts)
    query = Search(detector, texts, limits, free_text=free_text) if texts else Description(detector, limits)
    results = []
    jobs = list(zip(names, sources, strict=True))
    for name, source in track(jobs, "Images", len(jobs)) if len(jobs) > 1 else jobs:
        with imagery.open(source) as raster:
            scan = imagery.scan(source, raster, scanner)
            results.append(_result(name, raster, scan, query.respond(scan.tiles), query.labels))
    files.write(results, map(imagery.open, sources), query.labels)
    counts = Counter(prompt for result in results for prompt in result.prompts)
    notes = _notes(detector, limits, gsd, query.untaught)
    return Findings(
        results, {name: counts[name] for name in query.labels}, not texts, query.min_score, files.paths, notes
    )


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike | np.ndarray) else list(given or ())


def _check_numbers(min_score: float | None, **positive: float | None) -> None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise SlipError(f"--min-score {min_score} is not a score. Give a number from 0 to 1.")
    for name, number in positive.items():
        if number is not None and not 0 < number < math.inf:
            raise SlipError(f"--{name.replace('_', '-')} is {number}. Give a number above 0.")


def _inputs(sources: list[Path | Pixels], thresholds: StrPath | None, model: StrPath | Detector) -> list[Path]:
    paths = [source for source in sources if isinstance(source, Path)] + model_files(model)
    return [*paths, Path(thresholds)] if thresholds else paths


def _read_thresholds(path: StrPath | None, detector: Detector) -> Thresholds | None:
    if path is None:
        return None
    thresholds = Thresholds.read(path)
    thresholds.require("detector", detector.identity, path)
    return thresholds


def _result(name: str, raster: Raster, scan: Scan, respond: Answer, labels: Sequence[str]) -> ImageDetections:
    """Rounded here, so that every format holds the same numbers."""
    found = respond.found
    return ImageDetections(
        *(name, raster.width, raster.height, raster.georeference, scan.scale, scan.from_index),
        boxes=found.boxes.round(BOX_DECIMALS),
        scores=found.scores.round(SCORE_DECIMALS),
        prompts=column(labels)[found.prompts],
        values=respond.values,
        value_scores={dimension: scores.round(SCORE_DECIMALS) for dimension, scores in respond.value_scores.items()},
    )


def _notes(detector: Detector, limits: Limits, gsd: float | None, untaught: list[str]) -> list[str]:
    notes = []
    if untaught:
        guesses = "so those answers are guesses, however high they score"
        notes.append(f"No training object was labelled for {'; '.join(dict.fromkeys(untaught))}, {guesses}.")
    if gsd and not detector.gsd:
        notes.append("The model's training images had no ground resolution, so --gsd has no effect. Use --scale.")
    if (thresholds := limits.thresholds) and (
        barred := [name for name in detector.categories if thresholds.box_threshold(name) is None]
    ):
        notes.append(f"No box of {', '.join(barred)} is written, because calibration could certify none.")
    return notes
