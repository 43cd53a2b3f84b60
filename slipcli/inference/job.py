"""One question put to many scenes: each is answered from the journal, from the index, or by a scan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import shapely

from slipcli.care.thresholds import Thresholds
from slipcli.errors import SlipError, option
from slipcli.inference.imagery import Imagery, SceneFile
from slipcli.inference.index import Index, IndexEntry, key_of
from slipcli.inference.journal import Journal
from slipcli.inference.queries import Description, Search
from slipcli.inference.scale import (
    ScaleChoice,
    ScaleChooser,
)
from slipcli.inference.sliding_window import BadImageError, Scan, SlidingWindow
from slipcli.inference.sources import SourceScales
from slipcli.inference.tasks import SceneTask, reading_of
from slipcli.inference.tiles import TileRegions
from slipcli.outputs.results import ImageDetections
from slipcli.progress import meter, note
from slipcli.raster.aoi import Areas
from slipcli.raster.base import Mask
from slipcli.structures.detections import Detections, best_of_each
from slipcli.structures.objects import Objects, column

BOX_DECIMALS, SCORE_DECIMALS = 3, 6


@dataclass
class DetectionJob:
    window: SlidingWindow
    imagery: Imagery
    query: Search | Description
    journal: Journal
    thresholds: Thresholds | None = None
    index: Index | None = None
    areas: Areas | None = None
    max_detections: int | None = None
    scales: list[ScaleChoice] = field(default_factory=list)  # that were worked out from the imagery
    notes: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by the image that was passed over

    def __post_init__(self) -> None:
        self._reading = reading_of(self.window, self.imagery)
        thresholds = self.thresholds.model_dump_json() if self.thresholds else None
        query = [self.query.labels, self.query.dimensions, self.query.min_score]
        self._question = key_of([*query, self.max_detections, thresholds])

    def description(self) -> list[Any]:
        """All that the answer for a given image depends on."""
        areas = self.areas and list(self.areas.names)
        return [self._reading, self.window.settings(), self.imagery.gsd, str(self.imagery.crs), self._question, areas]

    def run(self, scenes: Sequence[SceneFile]) -> list[ImageDetections]:
        tasks = [SceneTask.of(scene, self.areas) for scene in scenes]
        if self.areas and not any(task.polygons for task in tasks):
            raise SlipError(f"No polygon of {self.areas.source} lies on any image. Check the file, and its CRS.")
        scales = SourceScales(ScaleChooser(self.window), self.journal, self.index, self._reading)
        self.scales = scales.assign(tasks, may_probe=not (self.thresholds and self.thresholds.scans_like_training))

        results: dict[SceneTask, ImageDetections] = {}
        with meter("Images", len(tasks)) as progress:
            for task, result in self._answers(tasks):
                results[task] = result
                progress.advance(len(tasks) > 1)
        return [results[task] for task in tasks if task in results]

    def all_notes(self) -> list[str]:
        notes, detector = list(self.notes), self.window.detector
        if self.query.guesses:
            notes.append(f"Nothing taught {'; '.join(self.query.guesses)}, so those answers are guesses.")
        if self.imagery.gsd and not detector.gsd:
            notes.append(f"The model has no ground resolution, so {option('gsd')} does not decide the scale.")
        if (glance := self.window.glance) and glance.share_spared:
            spared = f"A first look at half size spared {glance.share_spared:.0%} of the ground."
            notes.append(f"{spared} To scan all of it, pass {option('full_scan', True)}.")
        limits = self.thresholds
        if barred := [name for name in detector.categories if limits and limits.box_threshold(name) is None]:
            notes.append(f"No box of {', '.join(barred)} is written, because calibration could certify none.")
        return notes

    def _answers(self, tasks: list[SceneTask]) -> Iterator[tuple[SceneTask, ImageDetections]]:
        to_scan, resumed = [], 0
        for task in tasks:
            if task.is_outside_the_areas:
                yield task, self._result(task, Objects.empty(), from_index=False)
            elif record := self._recall(task):
                resumed += 1
                self.notes += record["notes"]
                yield task, self._result(task, Objects.from_records(record["objects"]), from_index=False)
            elif entry := self._stored_entry(task):
                yield task, self._result(task, self._respond(task, entry.read()), from_index=True)
            else:
                to_scan.append((task, Scan(task.scene.open, task.scale, task.area)))
        if resumed:
            note(f"Resuming: {resumed:,} of {len(tasks):,} images are done.")

        for task, tiles in self.window.scan_all(to_scan, "Tiles"):
            if entry := self._entry(task):
                tiles = entry.record(tiles, task.check_unchanged)
            try:
                yield task, self._result(task, self._respond(task, tiles), from_index=False)
            except BadImageError as error:
                self.problems[task.scene.name] = str(error)

    def _respond(self, task: SceneTask, tiles: Iterable[TileRegions]) -> Objects:
        notes: list[str] = []
        objects = self.query.respond(tiles, partial(self._certify, task, notes) if self.thresholds else None)
        if task.area is not None:
            objects = objects[shapely.intersects_xy(task.area, objects.centres)]
        if self.max_detections:
            prompts = np.unique(objects.categories, return_inverse=True)[1]
            objects = objects[np.sort(best_of_each(prompts, objects.scores, self.max_detections))]
        objects = _rounded(objects)

        self.notes += notes
        if self.journal.is_kept and task.scene.paths:
            self.journal.write(self._answer_key(task), {"objects": list(objects.records()), "notes": notes})
        return objects

    def _certify(self, task: SceneTask, notes: list[str], found: Detections) -> Mask:
        assert self.thresholds
        categories = column(self.window.detector.categories)[found.prompts].tolist()
        with task.scene.open() as raster:
            verdict = self.thresholds.judge_image(found, categories, raster, task.scale)
        if verdict.objection:
            notes.append(f"No box of {task.scene.name} is written: {verdict.objection}")
        return verdict.passes

    def _result(self, task: SceneTask, objects: Objects, *, from_index: bool) -> ImageDetections:
        scene = task.scene
        return ImageDetections(
            name=scene.name,
            width=scene.width,
            height=scene.height,
            georeference=scene.georeference,
            gsd=scene.gsd,
            scale=task.scale,
            from_index=from_index,
            objects=objects,
            labels=self.query.labels,
            dimensions=self.query.dimensions,
            is_oriented=self.window.detector.config.network.oriented,
            polygons=task.polygons,
            open_raster=scene.open,
        )

    def _recall(self, task: SceneTask) -> dict[str, Any] | None:
        return self.journal.read(self._answer_key(task)) if self.journal.is_kept and task.scene.paths else None

    def _answer_key(self, task: SceneTask) -> list[Any]:
        return [self.description(), task.content, task.scale]

    def _entry(self, task: SceneTask, precision: str | None = None) -> IndexEntry | None:
        if self.index is None:
            return None
        made_from = task.made_from(self.window, self.imagery, precision)
        return self.index.entry(made_from, is_oriented=self.window.detector.config.network.oriented)

    def _stored_entry(self, task: SceneTask) -> IndexEntry | None:
        """Regions that were found in float32 serve any job but one whose thresholds hold for another precision."""
        entries = [self._entry(task), None if self.thresholds else self._entry(task, "fp32")]
        return next((entry for entry in entries if entry and entry.is_whole()), None)


def _rounded(objects: Objects) -> Objects:
    """Here, so that every format holds the same numbers."""
    for scores in filter(None, objects.evidence):
        scores.update({dimension: round(score, SCORE_DECIMALS) for dimension, score in scores.items()})
    boxes, corners = objects.boxes.round(BOX_DECIMALS), objects.corners.round(BOX_DECIMALS)
    return replace(objects, boxes=boxes, corners=corners, scores=objects.scores.round(SCORE_DECIMALS))
