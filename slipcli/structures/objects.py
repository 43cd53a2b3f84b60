"""The one type that carries a scene's objects."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from slipcli.structures.boxes import Floats as Floats
from slipcli.structures.boxes import area, corners_of
from slipcli.structures.instances import Instances
from slipcli.structures.oriented import quadrilateral_area, shared_area
from slipcli.vocabulary.dictionary import Dictionary
from slipcli.vocabulary.prompts import Prompt

Records = NDArray[np.object_]

# Why an object is an ignore region: neither a target nor background.
DIFFICULT = "difficult"
CROWD = "crowd"
CUT = "cut"  # mostly outside its tile; it goes before any other reason, as in "cut difficult"
UNCERTAIN = "uncertain"  # a detection that missed its threshold

# Where an attribute label came from.
ANNOTATION = "annotation"
CLASS_MAP = "class map"
TEACHER = "teacher"
REVIEW = "review"  # a person's answer about an object that was picked, perhaps with a suggestion in view
DRAWN = "random review"  # a person's answer about an object that was drawn at random, with no suggestion

DECIMALS = 4
MIN_INSIDE = 0.7  # of an object's area, or a window has cut it


@dataclass(frozen=True, eq=False)
class Objects(Instances):
    """A scene's objects, annotated or detected, with all that is known of each."""

    categories: Records  # str
    attributes: Records  # {dimension: value}; a missing dimension is unknown
    origins: Records  # {dimension: one of the origins above}
    flags: Records  # "" or the reason to ignore the object
    ids: NDArray[np.int64]  # the object's number in its whole scene, the same in every tile that shows it
    evidence: Records  # None, or what a model made of the object, as JSON

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        """From the form that shards store. Only `box` and `category` are required."""
        rows = list(records)
        corners = np.full((len(rows), 4, 2), np.nan)
        if oriented := [number for number, row in enumerate(rows) if "corners" in row]:
            corners[oriented] = np.array([rows[number]["corners"] for number in oriented]).reshape(-1, 4, 2)
        return cls(
            boxes=np.array([row["box"] for row in rows], np.float64).reshape(-1, 4),
            categories=column([row["category"] for row in rows]),
            attributes=column([row.get("attributes", {}) for row in rows]),
            origins=column(
                [dict.fromkeys(row.get("attributes", {}), ANNOTATION) | row.get("origins", {}) for row in rows]
            ),
            flags=column([row.get("ignore", "") for row in rows]),
            scores=np.array([row.get("score", np.nan) for row in rows], np.float64),
            corners=corners,
            ids=np.array([row.get("id", number) for number, row in enumerate(rows)], np.int64),
            evidence=column([row.get("evidence") for row in rows]),
        )

    def records(self) -> Iterator[dict[str, Any]]:
        is_oriented, scores = self.is_oriented.tolist(), self.scores.tolist()
        for row, (number, box) in enumerate(zip(self.ids.tolist(), self.boxes.tolist(), strict=True)):
            record = {"id": number, "box": box, "category": self.categories[row]}
            if attributes := self.attributes[row]:
                record |= {"attributes": attributes, "origins": self.origins[row]}
            if flag := self.flags[row]:
                record["ignore"] = flag
            if not math.isnan(scores[row]):
                record["score"] = scores[row]
            if is_oriented[row]:
                record["corners"] = self.corners[row].tolist()
            if (evidence := self.evidence[row]) is not None:
                record["evidence"] = evidence
            yield record

    @classmethod
    def empty(cls) -> Self:
        return cls.from_records([])

    @property
    def ignore(self) -> NDArray[np.bool_]:
        return np.asarray(self.flags != "", np.bool_)

    @property
    def is_cut(self) -> NDArray[np.bool_]:
        return np.array([flag.startswith(CUT) for flag in self.flags], np.bool_)

    @property
    def is_whole(self) -> NDArray[np.bool_]:
        """A single object that is all there to be looked at, difficult or not."""
        return np.asarray(~self.ignore | (self.flags == DIFFICULT))

    def counted(self) -> Self:
        """Those that count as objects: difficult ones too, but no remnant at a tile's edge or uncertain detection."""
        if not any(self.flags):
            return self
        return self[~self.is_cut & (self.flags != UNCERTAIN)]

    def descriptions(self) -> list[Prompt]:
        """All that is known of each object."""
        rows = zip(self.categories, self.attributes, strict=True)
        return [Prompt(category, tuple(attributes.items())) for category, attributes in rows]

    def rounded(self) -> Self:
        """To a precision that survives COCO's widths and heights."""
        return replace(self, boxes=self.boxes.round(DECIMALS) + 0.0, corners=self.corners.round(DECIMALS) + 0.0)

    def in_window(self, x: float, y: float, width: float, height: float) -> Self:
        """What a tile or crop shows, in its own pixels. An object that is mostly outside becomes an ignore region."""
        shown = self.moved(-x, -y).clipped(width, height)
        inside = shown._area_in_box()
        becomes_cut = (inside < MIN_INSIDE * self._area_in_box() - 1e-9) & ~self.is_cut
        flags = self.flags.copy()
        flags[becomes_cut] = [f"{CUT} {flag}".strip() for flag in flags[becomes_cut]]
        return replace(shown, flags=flags)[inside > 1e-9]

    def uncut(self) -> Self:
        """As they were flagged before any window cut them."""
        return replace(self, flags=column([flag.removeprefix(CUT).strip() for flag in self.flags]))

    def _area_in_box(self) -> Floats:
        """An oriented object's corners may reach past its box, which is clipped."""
        areas, rows = area(self.boxes), self.is_oriented
        if rows.any():
            within = shared_area(corners_of(self.boxes[rows]), self.corners[rows])
            is_flat = quadrilateral_area(self.corners[rows]) < 1e-6
            areas[rows] = np.where(is_flat, areas[rows], within)
        return areas

    def spelled_as(self, dictionary: Dictionary) -> Self:
        """In a dictionary's spelling and order. A category that it lacks keeps its name and loses its attributes."""
        categories, attributes, origins = [], [], []
        for name, labels, sources in zip(self.categories, self.attributes, self.origins, strict=True):
            category = dictionary.find_category(name)
            categories.append(category or name)
            if category and labels:
                resolved = dictionary.resolve(category, labels)
                origin = {dictionary.find_dimension(category, typed): source for typed, source in sources.items()}
                attributes.append(resolved)
                origins.append({dimension: origin.get(dimension, ANNOTATION) for dimension in resolved})
            else:
                attributes.append({})
                origins.append({})
        return replace(self, categories=column(categories), attributes=column(attributes), origins=column(origins))


def column(items: Sequence[Any]) -> Records:
    """One row per item, whatever the items are."""
    return np.fromiter(items, np.object_, len(items))
