"""One question put to many scenes: each is answered from the journal, from the index, or by a scan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import shapely

from slipcli.care.thresholds import Thresholds
from slipcli.data.sampling import spread
from slipcli.errors import SlipError, option
from slipcli.inference.imagery import Imagery, SceneFile
from slipcli.inference.index import Index, IndexEntry, key_of
from slipcli.inference.journal import Journal
from slipcli.inference.queries import Description, Search
from slipcli.inference.scale import (
    PROBED_IMAGES,
    Probe,
    ScaleChoice,
    ScaleChooser,
    resolution_band,
    source_name,
)
from slipcli.inference.sliding_window import BadImageError, Scan, SlidingWindow
from slipcli.inference.tiles import TileRegions
from slipcli.outputs.results import ImageDetections
from slipcli.progress import meter, note
from slipcli.raster.aoi import Areas
from slipcli.raster.base import Mask
from slipcli.structures.detections import Detections, best_of_each
from slipcli.structures.objects import Objects, column

BOX_DECIMALS, SCORE_DECIMALS = 3, 6


@dataclass(frozen=True, eq=False)
class _Task:
    scene: SceneFile
    polygons: list[tuple[str, shapely.Geometry]] | None  # the named areas of interest that it shows, in its pixels
    scale: float = 0

    @property
    def area(self) -> shapely.Geometry | None:
        return None if self.polygons is None else shapely.union_all([polygon for _, polygon in self.polygons])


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
        self._digest = cache(SceneFile.digest)
        thresholds = self.thresholds.model_dump_json() if self.thresholds else None
        query = [self.query.labels, self.query.dimensions, self.query.min_score]
        self._question = key_of([*query, self.max_detections, thresholds])

    def description(self) -> list[Any]:
        """All that the answer for a given image depends on."""
        areas = self.areas and list(self.areas.names)
        return [self._reading(), self.window.settings(), self.imagery.gsd, str(self.imagery.crs), self._question, areas]

    def run(self, scenes: Sequence[SceneFile]) -> list[ImageDetections]:
        tasks = self._with_scales([_Task(scene, self._polygons(scene)) for scene in scenes])
        if self.areas and not any(task.polygons for task in tasks):
            raise SlipError(f"No polygon of {self.areas.source} lies on any image. Check the file, and its CRS.")
        results: dict[_Task, ImageDetections] = {}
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
        limits = self.thresholds
        if barred := [name for name in detector.categories if limits and limits.box_threshold(name) is None]:
            notes.append(f"No box of {', '.join(barred)} is written, because calibration could certify none.")
        return notes

    def _answers(self, tasks: list[_Task]) -> Iterator[tuple[_Task, ImageDetections]]:
        to_scan, resumed = [], 0
        for task in tasks:
            if task.polygons == []:
                yield task, self._result(task, Objects.empty(), from_index=False)
            elif record := self._recall(task):
                resumed += 1
                self.notes += record["notes"]
                yield task, self._result(task, Objects.from_records(record["objects"]), from_index=False)
            elif (entry := self._entry(task)) and entry.is_whole():
                yield task, self._result(task, self._respond(task, entry.read()), from_index=True)
            else:
                to_scan.append((task, Scan(task.scene.open, task.scale, task.area)))
        if resumed:
            note(f"Resuming: {resumed:,} of {len(tasks):,} images are done.")

        for task, tiles in self.window.scan_all(to_scan, "Tiles"):
            if entry := self._entry(task):
                tiles = entry.record(tiles, partial(self._check_unchanged, task.scene))
            try:
                yield task, self._result(task, self._respond(task, tiles), from_index=False)
            except BadImageError as error:
                self.problems[task.scene.name] = str(error)

    def _respond(self, task: _Task, tiles: Iterable[TileRegions]) -> Objects:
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

    def _certify(self, task: _Task, notes: list[str], found: Detections) -> Mask:
        assert self.thresholds
        categories = column(self.window.detector.categories)[found.prompts].tolist()
        with task.scene.open() as raster:
            verdict = self.thresholds.judge_image(found, categories, raster, task.scale)
        if verdict.objection:
            notes.append(f"No box of {task.scene.name} is written: {verdict.objection}")
        return verdict.passes

    def _result(self, task: _Task, objects: Objects, *, from_index: bool) -> ImageDetections:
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

    def _polygons(self, scene: SceneFile) -> list[tuple[str, shapely.Geometry]] | None:
        if self.areas is None:
            return None
        with scene.open() as raster:
            named = zip(self.areas.names, self.areas.in_pixels(raster), strict=True)
        return [(name, polygon) for name, polygon in named if polygon.area]

    def _with_scales(self, tasks: list[_Task]) -> list[_Task]:
        """The files of one folder and resolution are one source, and so are the images in memory."""
        chooser, scales = ScaleChooser(self.window), {}
        may_probe = not (self.thresholds and self.thresholds.scans_like_training)
        sources: dict[tuple[str, int | None], list[_Task]] = {}
        for task in tasks:
            scales[task] = chooser.known(task.scene.gsd) or self.window.detector.scale
            if may_probe and chooser.known(task.scene.gsd) is None and task.polygons != []:
                folder = str(task.scene.paths[0].parent) if task.scene.paths else "the images in memory"
                sources.setdefault((folder, resolution_band(task.scene.gsd)), []).append(task)
        for (folder, band), members in sources.items():
            name = members[0].scene.name if len(members) == 1 else source_name(folder, band)
            self.scales.append(self._source_scale(chooser, name, spread(members, PROBED_IMAGES)))
            scales |= dict.fromkeys(members, self.scales[-1].scale)
        return [replace(task, scale=scales[task]) for task in tasks]

    def _source_scale(self, chooser: ScaleChooser, name: str, probed: list[_Task]) -> ScaleChoice:
        """A job that resumes keeps its scale, even if a mended image is now among those that are probed."""
        in_journal = ["scale", name, self.description()]
        in_index = self.index and [self._reading(), [self._content(task) for task in probed]]
        recalled = self.journal.read(in_journal)
        if scale := recalled["scale"] if recalled else self.index and self.index.read_scale(in_index):
            return chooser.announce(ScaleChoice(name, scale))
        choice = chooser.from_imagery(name, [Probe(task.scene.open, task.area) for task in probed])
        self.journal.write(in_journal, {"scale": choice.scale})
        if self.index:
            self.index.write_scale(in_index, choice.scale)
        return choice

    def _recall(self, task: _Task) -> dict[str, Any] | None:
        return self.journal.read(self._answer_key(task)) if self.journal.is_kept and task.scene.paths else None

    def _answer_key(self, task: _Task) -> list[Any]:
        return [self.description(), self._content(task), task.scale]

    def _entry(self, task: _Task) -> IndexEntry | None:
        if self.index is None:
            return None
        content, reading, settings = self._content(task), self._reading(), self.window.settings()
        # The order and the omissions keep the names of entries in format version 1.
        made_from = {"image": content.pop("image"), "model": reading.pop("model"), **settings, "scale": task.scale}
        if made_from["precision"] == "fp32":
            del made_from["precision"]
        return self.index.entry(made_from | reading | content, is_oriented=self.window.detector.config.network.oriented)

    def _reading(self) -> dict[str, Any]:
        bands, nodata = self.imagery.bands, self.imagery.nodata
        is_number = nodata is not None and np.isfinite(nodata)
        model = self.window.detector.identity
        return {"model": model, "bands": list(bands) if bands else None, "nodata": nodata if is_number else None}

    def _content(self, task: _Task) -> dict[str, Any]:
        """What is looked at."""
        content: dict[str, Any] = {"image": self._digest(task.scene)}
        if task.scene.aspect != 1:
            content["aspect"] = task.scene.aspect
        if task.area is not None:
            content["area"] = task.area.wkb_hex
        return content

    def _check_unchanged(self, scene: SceneFile) -> None:
        if scene.digest() != self._digest(scene):
            raise BadImageError(f"{scene.name} changed while it was being read. Run the command again.")


def _rounded(objects: Objects) -> Objects:
    """Here, so that every format holds the same numbers."""
    for scores in filter(None, objects.evidence):
        scores.update({dimension: round(score, SCORE_DECIMALS) for dimension, score in scores.items()})
    boxes, corners = objects.boxes.round(BOX_DECIMALS), objects.corners.round(BOX_DECIMALS)
    return replace(objects, boxes=boxes, corners=corners, scores=objects.scores.round(SCORE_DECIMALS))
