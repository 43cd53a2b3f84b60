"""What can be told only from a source as a whole: whether it has scores, and whether it is oriented."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from slipcli.data.formats.source import Entry, Source
from slipcli.structures.objects import Objects

MIN_SLANTED = 0.25  # of a source's outlines; with fewer, the upright ones are taken for plain boxes


def tidy(source: Source) -> None:
    """What slip exported as COCO is left as it is."""
    rows = [row for row, entry in enumerate(source.entries) if not entry.scene.fingerprint and len(entry.scene.objects)]
    if not rows:
        return
    entries = [source.entries[row] for row in rows]
    scores = np.concatenate([entry.scene.objects.scores for entry in entries])
    scores = scores[~np.isnan(scores)]
    has_false_scores, is_oriented = len(scores) and not _can_be_scores(scores), _is_oriented(entries)
    if has_false_scores:
        source.tally.passed_over[source.score_field] += len(scores)
    for row, entry in zip(rows, entries, strict=True):
        objects = _in_order(entry.scene.objects, source)
        if has_false_scores:
            objects = replace(objects, scores=np.full(len(objects), np.nan))
        if not is_oriented and not entry.states_angles:
            if source.scores_overhang:
                entry = replace(entry, restates_boxes=True)
            else:
                objects = without_upright_corners(objects)
        source.entries[row] = entry if objects is entry.scene.objects else entry.with_objects(objects)


def without_upright_corners(objects: Objects, among: NDArray[np.bool_] | bool = True) -> Objects:
    is_plain = ~objects.is_slanted & among
    return replace(objects, corners=np.where(is_plain[:, None, None], np.nan, objects.corners))


def _can_be_scores(values: NDArray[np.float64]) -> bool:
    """Tools give people's boxes a score of 1, and whole numbers are ids or flags."""
    return bool(((values >= 0) & (values <= 1)).all() and (values % 1).any())


def _is_oriented(entries: list[Entry]) -> bool:
    """Also if there are no outlines, and so nothing to undo."""
    outlines = slanted = 0
    for entry in entries:
        objects = entry.scene.objects
        if objects.is_oriented.any():
            outlines += int(objects.is_oriented.sum())
            slanted += int((objects.is_oriented if entry.states_angles else objects.is_slanted).sum())
    return slanted >= MIN_SLANTED * outlines


def _in_order(objects: Objects, source: Source) -> Objects:
    """A box that was dragged up or to the left may have its corners swapped."""
    is_swapped = objects.boxes[:, :2] > objects.boxes[:, 2:]
    if not is_swapped.any():
        return objects
    source.tally.notes["boxes with swapped corners, put in order"] += int(is_swapped.any(axis=1).sum())
    return replace(objects, boxes=np.sort(objects.boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4))
