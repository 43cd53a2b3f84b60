"""From regions to detections. Nothing here runs the image model, so the regions may come from an index."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy.special import expit, logit

from slipcli.detector.interface import AnyDetector
from slipcli.inference.tiles import TileRegions
from slipcli.structures.boxes import Floats, Ints
from slipcli.structures.detections import MAX_DETECTIONS, Detections
from slipcli.structures.nms import Logits, nms
from slipcli.structures.objects import Objects
from slipcli.structures.seams import merge_tiles
from slipcli.vocabulary.prompts import Prompt

if TYPE_CHECKING:
    from torch import Tensor

MIN_SCORE = 0.05  # the benchmark's; stricter limits are applied after seams are merged, so they never move a box
FAINTEST = -60.0  # a logit whose odds still fit float32

Array = TypeVar("Array", bound="Logits | Tensor")


class PromptEmbeddings:
    """Prompts, encoded once. Text is encoded as it stands, and so is every prompt with `whole`."""

    def __init__(self, detector: AnyDetector, prompts: Sequence[Prompt | str], *, whole: bool = False) -> None:
        by_parts = detector.scoring == "weakest" and not whole
        parts = [prompt.parts() if by_parts and isinstance(prompt, Prompt) else [prompt] for prompt in prompts]
        columns: dict[Prompt | str, int] = {}
        rows = [[columns.setdefault(part, len(columns)) for part in own] for own in parts]
        most = max(map(len, rows), default=1)
        # Each prompt's category comes first, and fills the rest of a short one's row.
        self._parts = np.array([row + row[:1] * (most - len(row)) for row in rows], np.intp).reshape(-1, most)
        self._is_combination = np.array([len(row) > 2 for row in rows], np.bool_)
        self._weights = detector.embed_prompts(list(map(str, columns))).T * detector.inverse_temperature
        shifts = detector.config.score_shifts
        self._shifts = np.array(
            [shifts.get(own.category, 0) if isinstance(own, Prompt) else 0 for own in columns], "f4"
        )

    def __len__(self) -> int:
        return len(self._parts)

    def logits(self, embeddings: Array, library: ModuleType = np) -> Array:
        """(regions, prompts). A score is the sigmoid of this, and no prompt's depends on another.

        For a graph, the embeddings are a tensor and the `library` is torch.
        """
        weights, shifts = library.asarray(self._weights), library.asarray(self._shifts)
        of_parts = embeddings @ weights + shifts
        parts = [library.asarray(column.copy()) for column in self._parts.T]
        logits: Array = reduce(library.minimum, (of_parts[:, column] for column in parts))
        if self._is_combination.any():
            is_doubtful = (logits < 0) & library.asarray(self._is_combination)
            logits = library.where(is_doubtful, _of_all_parts(of_parts, parts, library), logits)
        return logits


def _of_all_parts(logits: Any, parts: list[Any], library: ModuleType) -> Any:
    """The logit of the category's score times the root of half the product of each value's share of that score.

    A model doubts a value that it has never seen beside the others, so that value alone would rank such an object no
    higher than one that fits nothing. The result is below one half wherever the weakest part is.
    """
    logs = -library.log1p(library.exp(-logits.clip(min=FAINTEST)))
    category = logs[:, parts[0]]
    product = sum((logs[:, column] - category).clip(max=0) for column in parts[1:])
    joint = category + (product + math.log(0.5)) / 2
    return joint - library.log1p(-library.exp(joint))


def scores_of(logits: Logits) -> Floats:
    return np.asarray(expit(logits.astype(np.float64)))


def answer(tiles: Iterable[TileRegions], prompts: PromptEmbeddings, min_score: float = MIN_SCORE) -> Detections:
    """Every prompt's detections in one raster."""
    parts: list[Detections] = []
    windows = []
    for tile in tiles:
        parts.append(_survivors(tile, prompts.logits(tile.embeddings), min_score)[0].in_image(len(parts)))
        windows.append(tile.window)
    found, _ = merge_tiles(Detections.concatenate(parts), np.array(windows))
    return found[found.scores >= min_score]


def identify(
    tiles: Iterable[TileRegions], categories: PromptEmbeddings, further: PromptEmbeddings, min_score: float = MIN_SCORE
) -> tuple[Detections, Logits]:
    """Each object of one raster once, best first, with its best category as its prompt; and its `further` logits."""
    parts: list[Detections] = []
    windows = []
    labels, details = [np.zeros(0, np.int64)], [np.zeros((0, len(further)), np.float32)]
    for tile in tiles:
        logits = categories.logits(tile.embeddings)
        objects, regions = _survivors(tile, logits.max(axis=1, keepdims=True), min_score)
        parts.append(objects.in_image(len(parts)))
        windows.append(tile.window)
        labels.append(logits[regions].argmax(axis=1))
        details.append(further.logits(tile.embeddings[regions]))
    found, rows = merge_tiles(Detections.concatenate(parts), np.array(windows))
    order = np.argsort(-found.scores, kind="stable")[: np.count_nonzero(found.scores >= min_score)]
    return replace(found[order], prompts=np.concatenate(labels)[rows[order]]), np.concatenate(details)[rows[order]]


def find_objects(detector: AnyDetector, tiles: Iterable[TileRegions], min_score: float = MIN_SCORE) -> Objects:
    """Each object of one raster once, best first, as one of the categories that the model trained on."""
    categories, nothing = (
        PromptEmbeddings(detector, list(map(Prompt, detector.categories))),
        PromptEmbeddings(detector, []),
    )
    return identify(tiles, categories, nothing, min_score)[0].named(detector.categories)


def _survivors(tile: TileRegions, logits: Logits, min_score: float) -> tuple[Detections, Ints]:
    floor = max(float(logit(min(min_score, MIN_SCORE))), -1e30)
    regions, prompts = nms(tile.boxes, logits, floor, MAX_DETECTIONS, tile.corners)
    # Only now, since a box that is left to a neighbour must still suppress its looser copies in this tile.
    is_own = tile.is_own[regions]
    regions, prompts = regions[is_own], prompts[is_own]
    found = Detections(tile.boxes[regions], scores_of(logits[regions, prompts]), prompts, np.zeros_like(prompts))
    return found if tile.corners is None else replace(found, corners=tile.corners[regions]), regions
