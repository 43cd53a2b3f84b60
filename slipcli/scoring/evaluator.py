"""One data set under one protocol: the prompts to answer, and the scoring of the answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slipcli.data.dataset import Dataset
from slipcli.errors import SlipError
from slipcli.files import Location, StrPath, atomic, refuse_overwrite
from slipcli.outputs.predictions import write_predictions
from slipcli.progress import is_first_rank
from slipcli.scoring import dota
from slipcli.scoring.benchmark import Truth
from slipcli.scoring.plot import check_plot_name, write_plot
from slipcli.scoring.predictions import read_predictions
from slipcli.scoring.report import Report, Scoring
from slipcli.scoring.whole_scenes import WholeScenes
from slipcli.structures.detections import MAX_DETECTIONS, Detections, rows_of_each
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt

_LACKS = {
    "detection": "objects",
    "atomic": "objects with attributes",
    "compositional": "objects with two or more attributes",
}


@dataclass(frozen=True)
class Outputs:
    plot: Location | None = None
    submission: Location | None = None
    predictions: Location | None = None

    @property
    def paths(self) -> list[Location]:
        return [path for path in vars(self).values() if path]

    def check(self, inputs: Sequence[StrPath], *, force: bool) -> None:
        if len({path.resolve() for path in self.paths}) < len(self.paths):
            raise SlipError(f"Two outputs have one name, among {', '.join(map(str, self.paths))}. Choose another.")
        refuse_overwrite(*self.paths, force=force, inputs=inputs)
        if self.plot:
            check_plot_name(self.plot)


class Evaluator:
    def __init__(
        self,
        data: Dataset,
        dictionary: Dictionary,
        scoring: Scoring,
        outputs: Outputs,
        default_categories: Sequence[str] = dota.CLASSES,
    ) -> None:
        """A submission for unlabelled data holds `default_categories`."""
        submitted = (data.categories or default_categories) if outputs.submission else []
        self._dictionary = dictionary.with_categories([*data.categories, *submitted])
        self._data, self._scoring, self._outputs = data, scoring, outputs
        scenes = [data.spelled(scene, self._dictionary) for scene in data.scenes()]
        # pycocotools breaks ties between images by id.
        ids = [scene.image_id if isinstance(scene.image_id, int) else 0 for scene in scenes]
        self.indices = sorted(range(len(scenes)), key=ids.__getitem__)
        self._scenes = [scenes[index] for index in self.indices]
        self._wholes = WholeScenes(self._scenes)
        self._scored = self._wholes.scenes if scoring.rule == "dota" else self._scenes
        self._truth = Truth(self._scored, self._dictionary)
        self._subsets = self._truth.subsets(scoring.includes)
        if not self._subsets and (outputs.plot or not outputs.submission):
            mend = "Use annotated data; `slip data pack --map` turns fine classes into attributes."
            raise SlipError(f"{data.path} has no {_LACKS[scoring.protocol]}, so there is nothing to score. {mend}")
        scored = [prompt for subset in self._subsets for prompt in subset.prompts]
        self.prompts = list(dict.fromkeys([*scored, *(Prompt(self._dictionary.category(name)) for name in submitted)]))
        self._submitted = dota.submission_names([s.name for s in self._wholes.scenes]) if outputs.submission else []

    def evaluate_file(self, path: Path) -> Report:
        wholes = self._wholes.scenes if self._scoring.rule == "dota" else []
        found, others = read_predictions(path, self._scenes, wholes, self.prompts, self._dictionary, self._data)
        notes = []
        if others:
            why = "are for prompts that this protocol does not ask of this data"
            notes.append(f"{others.total():,} predictions {why}, such as '{next(iter(others))}'. They are left out.")
        answered = set(found.prompts.tolist())
        if missing := [prompt for number, prompt in enumerate(self.prompts) if number not in answered]:
            share = f"{len(missing):,} of {len(self.prompts):,} prompts"
            notes.append(f"{share} have no prediction and score 0, such as '{missing[0]}'.")
        return self.evaluate(found, notes)

    def evaluate(self, found: Detections, notes: list[str], trained_on: int | None = None) -> Report:
        """`found` counts through `prompts`, and through the samples in the order of `indices`."""
        outputs, is_dota = self._outputs, self._scoring.rule == "dota"
        has_corners = bool(found.is_oriented.any()) and (self._truth.is_oriented or not self._subsets)
        scoring = self._scoring.settled(has_corners=has_corners)
        merged = self._wholes.merge(found) if is_dota or outputs.submission else found
        rows = scoring.rows(self._truth, self._subsets, merged if is_dota else found)
        if self._subsets and not is_dota:
            notes = [*notes, *self._notes_on_the_cap(found)]
        report = scoring.report(rows, len(self._scored), trained_on, notes)
        if not is_first_rank():
            return report
        texts = list(map(str, self.prompts))
        if outputs.predictions:
            each = zip(self._scenes, rows_of_each(found.images, len(self._scenes)), strict=True)
            with atomic(outputs.predictions) as scratch:
                write_predictions(scratch, ((scene.image_id, found[rows].named(texts)) for scene, rows in each))
        if outputs.submission:
            dota.write_submission(outputs.submission, merged, self._submitted, texts, rotated=scoring.iou == "rotated")
        if outputs.plot:
            write_plot(outputs.plot, report)
        return report

    def _notes_on_the_cap(self, found: Detections) -> list[str]:
        pairs, counts = np.unique(found.images * len(self.prompts) + found.prompts, return_counts=True)
        if not len(full := pairs[counts >= MAX_DETECTIONS]):
            return []
        image, prompt = divmod(int(full[0]), len(self.prompts))
        example = f"'{self.prompts[prompt]}' in '{self._scenes[image].name}'"
        return [
            f"In {len(full):,} case(s), such as {example}, a prompt reaches the cap of {MAX_DETECTIONS:,} detections, "
            "and any others do not count. Cut the data into smaller tiles."
        ]
