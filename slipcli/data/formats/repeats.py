"""An object that is annotated twice is one object, with the attributes of both."""

from dataclasses import replace

import numpy as np

from slipcli.data.formats.source import ReadCounts
from slipcli.structures.boxes import Floats, Ints, iou, touching_pairs
from slipcli.structures.objects import CLASS_MAP, TEACHER, Objects, Records
from slipcli.vocabulary.names import fold

MIN_IOU = 0.8  # above that of the upright boxes of two ships moored side by side, up to 17 times as long as wide
MIN_IOU_IF_USUAL = 0.6  # in an image where most objects are repeated, since it was labelled twice
_USUAL_PAIRS = 4
_CORE = 0.15  # boxes with an IoU of 0.6 still touch if they reach only this share of their size from their centre


def without_repeats(objects: Objects, classes: Records, tally: ReadCounts) -> Objects:
    """The first annotation keeps its box. `classes` are the source's own, before any class map."""
    pairs = _repeated_pairs(objects) if len(objects) > 1 else []
    if not pairs:
        return objects
    columns = ("attributes", "origins", "flags", "corners")
    merged = replace(objects, **{name: getattr(objects, name).copy() for name in columns})
    is_kept = np.ones(len(objects), np.bool_)
    disputed: dict[int, set[str]] = {}
    for first, second in pairs:
        if not is_kept[first] or not is_kept[second]:
            continue
        if fold(classes[first]) != fold(classes[second]) and not _complement(objects, first, second):
            tally.notes["pairs of objects of different classes that share a box, both kept"] += 1
            continue
        _absorb(merged, first, second, disputed.setdefault(first, set()))
        is_kept[second] = False
    tally.dropped["repeats of another object, which got their attributes"] += int((~is_kept).sum())
    tally.notes["attributes left unknown, as repeats of an object disagree"] += sum(map(len, disputed.values()))
    return merged[is_kept]


def _repeated_pairs(objects: Objects) -> list[tuple[int, int]]:
    """Rows in order. Detections, crowds and remnants may overlap as they like."""
    centres, reach = (objects.boxes[:, :2] + objects.boxes[:, 2:]) / 2, objects.sizes * _CORE
    first, second = touching_pairs(np.hstack([centres - reach, centres + reach]))
    if not len(first):
        return []
    is_single = objects.is_whole & np.isnan(objects.scores)
    is_alike = (objects.categories[first] == objects.categories[second]) & is_single[first] & is_single[second]
    first, second = np.sort([first[is_alike], second[is_alike]], axis=0)
    overlaps = _overlaps(objects, first, second)
    is_repeat = overlaps >= MIN_IOU
    repeated = len(np.union1d(first[is_repeat], second[is_repeat]))
    if repeated >= max(2 * _USUAL_PAIRS, len(objects) / 2):
        is_lone = ~np.isin(np.arange(len(objects)), [first[is_repeat], second[is_repeat]])
        is_repeat |= (overlaps >= MIN_IOU_IF_USUAL) & is_lone[first] & is_lone[second]
    return sorted(zip(first[is_repeat].tolist(), second[is_repeat].tolist(), strict=True))


def _overlaps(objects: Objects, first: Ints, second: Ints) -> Floats:
    """Of the corners where both have them. These may be any quadrilaterals."""
    overlaps = iou(objects.boxes[first], objects.boxes[second])
    rows = np.flatnonzero(objects.is_oriented[first] & objects.is_oriented[second])
    if len(rows):
        import shapely

        one, other = (shapely.convex_hull(shapely.linestrings(objects.corners[side[rows]])) for side in (first, second))
        shared = shapely.area(shapely.intersection(one, other))
        overlaps[rows] = shared / np.maximum(shapely.area(one) + shapely.area(other) - shared, 1e-18)
    return overlaps


def _complement(objects: Objects, first: int, second: int) -> bool:
    """As the classes `jet` and `twin` do. Two that say the same, or contradict each other, are alternatives."""
    one, other = objects.attributes[first], objects.attributes[second]
    return bool(one != other) and all(other.get(dimension, value) == value for dimension, value in one.items())


def _absorb(objects: Objects, row: int, repeat: int, disputed: set[str]) -> None:
    """Of two values, a person's wins over a derived one. Two of equal standing leave the dimension unknown."""
    attributes, origins = dict(objects.attributes[row]), dict(objects.origins[row])
    for dimension, value in objects.attributes[repeat].items():
        origin = objects.origins[repeat][dimension]
        if dimension not in attributes or _standing(origin) > _standing(origins[dimension]):
            attributes[dimension], origins[dimension] = value, origin
        elif _standing(origin) == _standing(origins[dimension]) and fold(value) != fold(attributes[dimension]):
            disputed.add(dimension)
    objects.attributes[row] = {
        dimension: attributes[dimension] for dimension in attributes if dimension not in disputed
    }
    objects.origins[row] = {dimension: origins[dimension] for dimension in objects.attributes[row]}
    objects.flags[row] = objects.flags[row] and objects.flags[repeat]
    if np.isnan(objects.corners[row, 0, 0]):
        objects.corners[row] = objects.corners[repeat]


def _standing(origin: str) -> int:
    return {TEACHER: 0, CLASS_MAP: 1}.get(origin, 2)
