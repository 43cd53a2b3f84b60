"""Asking imagery a question."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from slipcli.care.thresholds import Thresholds
from slipcli.detector.interface import AnyDetector
from slipcli.engine.opening import running_detector
from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, claim, location, refuse_inputs, refuse_overwrite
from slipcli.inference.glance import Glance
from slipcli.inference.imagery import Imagery, SceneFile, list_imagery
from slipcli.inference.index import Index
from slipcli.inference.job import DetectionJob
from slipcli.inference.journal import Journal
from slipcli.inference.queries import CONFIDENT, Description, Search, check_score
from slipcli.inference.sliding_window import OVERLAP, TILE, SlidingWindow
from slipcli.modeling.hardware import Device
from slipcli.modeling.model_folder import model_files
from slipcli.outputs.files import OutputFiles
from slipcli.outputs.findings import Findings, IncompleteError
from slipcli.raster.aoi import read_areas


def detect(
    images: Any,
    *,
    model: StrPath | AnyDetector,
    prompts: str | Sequence[str] = (),
    output: StrPath | Sequence[StrPath] = (),
    min_score: float | None = None,
    max_detections: int | None = None,
    thresholds: StrPath | None = None,
    free_text: bool = False,
    index: StrPath | None = None,
    aoi: StrPath | None = None,
    mosaic: bool = False,
    full_scan: bool = False,
    gsd: float | None = None,
    scale: float | None = None,
    poses: int | None = None,
    tile: int = TILE,
    overlap: int = OVERLAP,
    batch_size: int | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    crs: Any = None,
    transform: Any = None,
    ignore_exif: bool = False,
    device: Device = "auto",
    force: bool = False,
) -> Findings:
    """Find what the prompts name. With no prompt, describe every object.

    Args:
        images: A file, folder or address; a PIL image; an (H, W, C) or (C, H, W) array or tensor; an open rasterio data
            set; or a list of any of these.
        model: A detector, or its folder.
        prompts: Such as "Plane + Four-engine". Each is answered by itself.
        output: Files to write: .json, .geojson, .gpkg, .csv, .png or .jpg.
        min_score: By default 0.5, or with `thresholds` and no prompt, whatever they certify.
        max_detections: Keep only the best of each prompt in each image.
        thresholds: A file from `calibrate(detector=...)`. Only certified boxes are kept.
        free_text: Try words and values that the model was never taught.
        index: A folder that keeps each image's regions, so that later prompts need no scan.
        aoi: A vector file. Only the ground of its polygons is scanned, and each gets its own counts.
        mosaic: Take neighbouring and overlapping rasters as one scene.
        full_scan: Scan all of the ground, even where a first look sees nothing of what is asked for.
        gsd: Metres per pixel, in place of the georeference's.
        scale: What to resize images by. By default it follows from their resolution, or from the imagery itself.
        poses: How many flips and turns to average over, from 1 to 8. By default, the model's own number.
        tile: The longest side of a sliding window, after resizing.
        overlap: Between windows, after resizing.
        batch_size: Windows at once: by default 8 on a GPU, and 1 on a CPU.
        bands: One band or three, numbered from 1.
        nodata: The value of empty pixels, in place of the file's.
        crs: For rasters that name none, and for an array.
        transform: An array's affine transform from pixels to the map, as rasterio gives it.
        ignore_exif: Take an image that has an EXIF rotation as it is stored.
        device: auto, cpu, cuda, cuda:N or mps. A loaded model stays where it is.
        force: Replace finished outputs.

    Returns:
        Each image's detections, in its own pixels.

    Raises:
        IncompleteError: Some images were bad. The others' detections were written, and are in its `findings`.
        SlipError: Any other mistake. Nothing was written.
    """
    check_score(min_score)
    _check_positive(gsd=gsd, max_detections=max_detections, batch_size=batch_size)
    imagery = Imagery(gsd, bands, nodata, crs, transform, ignore_exif)
    scenes, problems = imagery.scenes(list_imagery(_listed(images)), mosaic=mosaic)
    if not scenes:
        raise SlipError("\n".join(problems.values()))
    outputs = list(map(location, _listed(output)))
    files = OutputFiles(outputs, [*(scene.name for scene in scenes), *problems])
    for scene in scenes:  # so that a long job does not stop halfway
        files.check_place(scene.name, scene.georeference)
    regions, areas = _open_index(index, scenes), read_areas(location(aoi)) if aoi else None
    limits = Thresholds.read(thresholds) if thresholds else None

    journal = Journal(outputs[0] if outputs else None)
    with claim(*outputs):
        refuse_inputs(*files.paths, inputs=_inputs(scenes, *problems, thresholds, aoi, *model_files(model)))
        refuse_overwrite(*journal.others(files.paths), force=force)
        precision = limits.scan_precision if limits else None
        mend = f"Lower {option('batch_size')} or {option('tile')}."
        with running_detector(model, device, precision=precision, alone=True, to_save_memory=mend) as (detector, ranks):
            window = SlidingWindow(detector, tile, overlap, scale, batch_size, poses)
            if limits and thresholds:
                limits.require("detector", detector.identity, thresholds)
                limits.require_scan(window.settings(), thresholds, detector.config.poses)
            query = _query(detector, _listed(prompts), min_score, free_text, limits)
            if not (full_scan or limits or regions):
                window = replace(window, glance=_glance(detector, query))
            job = DetectionJob(window, imagery, query, journal, limits, regions, areas, max_detections)
            refuse_overwrite(*journal.others(files.paths, job.description()), force=force)
            results = job.run(scenes)

        problems |= job.problems
        if not results:
            journal.finish()
            raise SlipError("\n".join(problems.values()))
        journal.note_outputs(job.description(), files.paths, are_written=False)
        written = files.write(results)
        scales = {choice.source: choice.scale for choice in job.scales}
        findings = Findings(results, not prompts, query.min_score, written, job.all_notes(), scales, ranks.hardware)
        if problems:
            journal.note_outputs(job.description(), files.paths, are_written=True)
            raise IncompleteError(findings, problems)
        journal.finish()
    return findings


def _listed(given: Any) -> list[Any]:
    """A batch of images in one array is several, too."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if getattr(given, "ndim", 4) == 4 and is_several else [] if given is None else [given]


def _check_positive(**positive: float | None) -> None:
    for name, number in positive.items():
        if number is not None and not 0 < number < math.inf:
            raise SlipError(f"{option(name)} is {number}. Give a number above 0.")


def _open_index(folder: StrPath | None, scenes: Sequence[SceneFile]) -> Index | None:
    if folder is None:
        return None
    if not isinstance(place := location(folder), Path) or place.is_file():
        raise SlipError(f"{place} is no folder on a disk. Give {option('index')} one.")
    if not all(scene.paths for scene in scenes):
        raise SlipError(f"An index holds image files only. Save the image, or leave out {option('index')}.")
    return Index(place)


def _inputs(scenes: Sequence[SceneFile], *others: StrPath | None) -> list[Location]:
    return [*(path for scene in scenes for path in scene.files()), *(location(path) for path in others if path)]


def _glance(detector: AnyDetector, query: Search | Description) -> Glance | None:
    asked = [name for name in detector.config.seen_at_a_glance if name in query.categories]
    is_safe = len(asked) == len(query.categories) and query.min_score >= CONFIDENT
    return Glance(detector, asked) if is_safe and detector.device_type == "cpu" else None


def _query(
    detector: AnyDetector, prompts: list[str], min_score: float | None, free_text: bool, thresholds: Thresholds | None
) -> Search | Description:
    if prompts:
        return Search(detector, prompts, min_score, free_text=free_text)
    return Description(detector, min_score, is_certified=thresholds is not None)
