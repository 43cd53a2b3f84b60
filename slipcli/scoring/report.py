"""From detections to a protocol's figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from statistics import fmean
from typing import Any, Literal, Self, get_args

import numpy as np

from slipcli.errors import SlipError, suggest
from slipcli.progress import track
from slipcli.scoring.benchmark import Subset, Truth, Unknown
from slipcli.scoring.coco import Scorer, coco_precision
from slipcli.scoring.dota import dota_precision
from slipcli.scoring.rotated import rotated_precision
from slipcli.structures.detections import MAX_DETECTIONS, Detections, rows_of_each

Protocol = Literal["atomic", "compositional", "detection"]
Rule = Literal["coco", "dota"]
Overlap = Literal["auto", "upright", "rotated"]

AT_75 = 5  # of COCO's ten IoU thresholds


@dataclass(frozen=True)
class Figures:
    ap: float
    ap50: float
    ap75: float

    @classmethod
    def mean(cls, parts: Sequence["Figures"]) -> Self:
        return cls(
            fmean(part.ap for part in parts), fmean(part.ap50 for part in parts), fmean(part.ap75 for part in parts)
        )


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
    iou: str  # upright or rotated
    statement: str  # the protocol in words
    images: int
    trained_on: int | None  # how many of the images the model trained on; None for a predictions file
    mean: Figures | None  # over rows; None if there is no truth, as in DOTA's test set
    rows: list[Row]
    sizes: list[SizeFigures]
    notes: list[str] = field(default_factory=list)
    scales: dict[str, float] = field(default_factory=dict)  # by source, where one was worked out from the imagery
    hardware: dict[str, Any] | None = None  # that the model ran on


@dataclass(frozen=True)
class Scoring:
    """How detections are judged."""

    protocol: Protocol
    rule: Rule = "coco"
    unknown: Unknown = "ignore"
    scorer: Scorer = "hotcoco"
    all_subsets: bool = False  # single attributes beside the combinations
    iou: Overlap = "auto"  # rotated if both the truth and the detections have corners

    def __post_init__(self) -> None:
        kinds = {"protocol": Protocol, "rule": Rule, "unknown": Unknown, "scorer": Scorer, "iou": Overlap}
        for name, choices in kinds.items():
            if (value := getattr(self, name)) not in get_args(choices):
                raise SlipError(f"There is no {name} '{value}'. {suggest(str(value), get_args(choices))}")
        if self.rule == "dota" and self.protocol != "detection":
            raise SlipError("The DOTA rule scores plain categories. Use it with the detection protocol.")

    def settled(self, *, has_corners: bool) -> Self:
        """With a definite kind of IoU."""
        return replace(self, iou="rotated" if has_corners else "upright") if self.iou == "auto" else self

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
        scorer = self.scorer if self.rule == "coco" and self.iou == "upright" else "slip"
        settings = (self.protocol, self.rule, self.unknown, scorer, self.iou, self._statement())
        return Report(*settings, images, trained_on, mean, rows, sizes, notes)

    def _row(self, truth: Truth, subset: Subset, found: Detections) -> Row:
        targets, count = truth.targets(subset, self.unknown), len(subset.prompts)
        found = replace(found, corners=found.outlines) if self.iou == "rotated" else found.upright()
        if self.rule == "dota":
            at_50, at_75 = (dota_precision(targets, found, min_iou)[:, None] for min_iou in (0.5, 0.75))
            overall = at_50
        else:
            score = rotated_precision if self.iou == "rotated" else partial(coco_precision, scorer=self.scorer)
            precision = score(targets, found, count)
            overall, at_50, at_75 = precision.mean(axis=0), precision[0], precision[AT_75]
        columns = (
            *(curve.mean(axis=0).tolist() for curve in (overall, at_50, at_75)),
            map(str, subset.prompts),
            np.bincount(targets.prompts[~targets.ignore], minlength=count).tolist(),
            np.bincount(found.prompts, minlength=count).tolist(),
        )
        prompts = list(map(PromptFigures, *columns))
        mean = Figures.mean(prompts)
        return Row(mean.ap, mean.ap50, mean.ap75, subset.category, list(subset.dimensions), prompts)

    def _statement(self) -> str:
        iou = "rotated IoU" if self.iou == "rotated" else "IoU"
        if self.rule == "dota":
            return (
                f"DOTA devkit rule on whole scenes: 11-point AP at {iou} above 0.5, so AP and AP50 are one figure. "
                "Difficult objects count neither way."
            )
        measure = (
            f"COCO AP over {iou} 0.50 to 0.95, with up to {MAX_DETECTIONS:,} detections per prompt and image or tile."
        )
        if self.protocol == "detection":
            return f"{measure} Difficult, crowd and cut objects are ignore regions."
        treatment = "is ignored, unless known values contradict it" if self.unknown == "ignore" else "counts as false"
        return f"{measure} Each subset of dimensions is scored apart. A detection of an unknown value {treatment}."
