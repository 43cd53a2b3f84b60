"""One data set under one protocol: the prompts to answer, and the marking of the answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from slipcli.data.dataset import Dataset
from slipcli.errors import SlipError
from slipcli.files import refuse_overwrite
from slipcli.progress import is_first_rank
from slipcli.scoring import dota
from slipcli.scoring.benchmark import Truth
from slipcli.scoring.plot import check_plot_name, write_plot
from slipcli.scoring.predictions import read_predictions, write_predictions
from slipcli.scoring.report import Report, Scoring
from slipcli.scoring.whole_scenes import WholeScenes
from slipcli.structures.detections import Detections
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt

_LACKS = {
    "detection": "objects",
    "atomic": "objects with attributes",
    "compositional": "objects with two or more attributes",
}


@dataclass(frozen=True)
class Outputs:
    plot: Path | None = None
    submission: Path | None = None
    predictions: Path | None = None

    def check(self, inputs: Sequence[Path], *, force: bool) -> None:
        taken = [path.resolve() for path in inputs]
        for path in filter(None, vars(self).values()):
            if path.resolve() in taken:
                raise SlipError(f"{path} is already an input or output of this job. Choose another name.")
            taken.append(path.resolve())
            refuse_overwrite(path, force=force)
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
        self._scoring, self._outputs = scoring, outputs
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
        found, others = read_predictions(path, self._scenes, wholes, self.prompts, self._dictionary)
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
        merged = self._wholes.merge(found) if is_dota or outputs.submission else found
        rows = self._scoring.rows(self._truth, self._subsets, merged if is_dota else found)
        report = self._scoring.report(rows, len(self._scored), trained_on, notes)
        if not is_first_rank():
            return report
        if outputs.predictions:
            write_predictions(outputs.predictions, found, self._scenes, self.prompts)
        if outputs.submission:
            dota.write_submission(outputs.submission, merged, self._submitted, list(map(str, self.prompts)))
        if outputs.plot:
            write_plot(outputs.plot, report)
        return report
