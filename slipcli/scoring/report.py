"""From detections to a protocol's figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from statistics import fmean
from typing import Literal, Self, get_args

import numpy as np

from slipcli.errors import SlipError, suggest
from slipcli.progress import track
from slipcli.scoring.benchmark import Subset, Truth, Unknown
from slipcli.scoring.coco import Scorer, coco_precision
from slipcli.scoring.dota import dota_precision
from slipcli.structures.detections import MAX_DETECTIONS, Detections, rows_of_each

Protocol = Literal["atomic", "compositional", "detection"]
Rule = Literal["coco", "dota"]


@dataclass(frozen=True)
class Figures:
    ap: float
    ap50: float

    @classmethod
    def mean(cls, parts: Sequence["Figures"]) -> Self:
        return cls(fmean(part.ap for part in parts), fmean(part.ap50 for part in parts))


@dataclass(frozen=True)
class PromptFigures(Figures):
    prompt: str
    objects: int
    detections: int


@dataclass(frozen=True)
class Row(Figures):
    """One subset of dimensions, as the mean over its prompts."""

    category: str
    dimensions: list[str]
    prompts: list[PromptFigures]


@dataclass(frozen=True)
class SizeFigures(Figures):
    """The mean over a category's subsets of one size, as in the paper's Table 4."""

    category: str
    size: int
    subsets: int


@dataclass(frozen=True)
class Report:
    protocol: Protocol
    rule: Rule
    unknown: Unknown
    scorer: str
    statement: str  # the protocol in words
    images: int
    trained_on: int | None  # how many of the images the model trained on; None for a predictions file
    mean: Figures | None  # over rows; None if there is no truth, as in DOTA's test set
    rows: list[Row]
    sizes: list[SizeFigures]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scoring:
    """How detections are judged."""

    protocol: Protocol
    rule: Rule = "coco"
    unknown: Unknown = "ignore"
    scorer: Scorer = "hotcoco"
    all_subsets: bool = False  # single attributes beside the combinations

    def __post_init__(self) -> None:
        for name, choices in {"protocol": Protocol, "rule": Rule, "unknown": Unknown, "scorer": Scorer}.items():
            if (value := getattr(self, name)) not in get_args(choices):
                raise SlipError(f"There is no {name} '{value}'. {suggest(str(value), get_args(choices))}")
        if self.rule == "dota" and self.protocol != "detection":
            raise SlipError("The DOTA rule scores plain categories. Use it with the detection protocol.")

    def includes(self, size: int) -> bool:
        """Whether subsets of this many dimensions are scored."""
        if self.protocol == "compositional":
            return size >= (1 if self.all_subsets else 2)
        return size == (1 if self.protocol == "atomic" else 0)

    def rows(self, truth: Truth, subsets: Sequence[Subset], found: Detections) -> list[Row]:
        """`found.prompts` counts through the prompts of all subsets in turn. Later prompts are left out."""
        starts = [0, *accumulate(len(subset.prompts) for subset in subsets)]
        parts = rows_of_each(np.searchsorted(starts[1:], found.prompts, "right"), len(subsets) + 1)
        return [
            self._row(truth, subset, replace(found[rows], prompts=found.prompts[rows] - start))
            for subset, start, rows in track(zip(subsets, starts, parts, strict=False), "Scoring", len(subsets))
        ]

    def report(self, rows: list[Row], images: int, trained_on: int | None, notes: list[str]) -> Report:
        groups: dict[tuple[str, int], list[Row]] = {}
        for row in rows:
            groups.setdefault((row.category, len(row.dimensions)), []).append(row)
        sizes = [
            SizeFigures(**vars(Figures.mean(group)), category=category, size=size, subsets=len(group))
            for (category, size), group in groups.items()
        ]
        mean = Figures.mean(rows) if rows else None
        scorer = self.scorer if self.rule == "coco" else "slip"
        settings = (self.protocol, self.rule, self.unknown, scorer, self._statement())
        return Report(*settings, images, trained_on, mean, rows, sizes, notes)

    def _row(self, truth: Truth, subset: Subset, found: Detections) -> Row:
        targets, count = truth.targets(subset, self.unknown), len(subset.prompts)
        if self.rule == "dota":
            precision = dota_precision(targets, found)[None, :, None]
        else:
            precision = coco_precision(targets, found, count, self.scorer)
        columns = (
            precision.mean(axis=(0, 1)).tolist(),
            precision[0].mean(axis=0).tolist(),
            map(str, subset.prompts),
            np.bincount(targets.prompts[~targets.ignore], minlength=count).tolist(),
            np.bincount(found.prompts, minlength=count).tolist(),
        )
        prompts = list(map(PromptFigures, *columns))
        mean = Figures.mean(prompts)
        return Row(mean.ap, mean.ap50, subset.category, list(subset.dimensions), prompts)

    def _statement(self) -> str:
        if self.rule == "dota":
            return (
                "DOTA devkit rule on whole scenes: 11-point AP at IoU above 0.5, so AP and AP50 are one figure. "
                "Difficult objects count neither way."
            )
        measure = (
            f"COCO AP over IoU 0.50 to 0.95, with up to {MAX_DETECTIONS:,} detections per prompt and image or tile."
        )
        if self.protocol == "detection":
            return f"{measure} Difficult, crowd and cut objects are ignore regions."
        treatment = "is ignored, unless known values contradict it" if self.unknown == "ignore" else "counts as false"
        return f"{measure} Each subset of dimensions is scored apart. A detection of an unknown value {treatment}."
