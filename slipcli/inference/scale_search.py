"""Working a source's scale out from its imagery.

A scale is good where the detector is confident, and what it finds is as large as such objects were in training.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from slipcli.inference.sliding_window import SCALES
from slipcli.structures.objects import Objects

OCTAVES = range(-3, 4)  # from the scale of training; coarse first, since those point at where to look closer
FAINT = 0.39  # a score counts by what it has over this
WITNESSES = 12  # the objects that speak for a scale, so that one whose windows show more ground has no edge
SOME_EVIDENCE, GOOD_EVIDENCE = 0.3, 1.5  # about one confident object, and five
MARGIN, MARGIN_WITHOUT_SIZES = 1.2, 1.5  # by which another scale's evidence must pass that of training's
SURELY_ALIKE, ALIKE = 1.35, 1.7  # factors from the scale of training: to look no further, and to keep it in the end
FOR_THE_UNSEEN = 1.2  # where objects were too small, the smallest went unseen, so their sizes suggest too little
PEAK = 2  # times the evidence two octaves away
MIN_SPREAD = 0.25
DEVIATIONS_FROM_5_TO_95 = 3.29

ObjectSizes = Mapping[str, tuple[float, float, float]]


class Trial(NamedTuple):
    evidence: float
    suggestion: float  # the scale at which the objects would have their usual sizes


def search_scale(look: Callable[[float], Objects], trained: float, sizes: ObjectSizes, images: int = 1) -> float:
    """`look` gives the objects that the `images` show at a scale. Without `sizes`, confidence alone decides."""
    first = _judge(look(trained), trained, sizes)
    if first.evidence >= GOOD_EVIDENCE and _is_within(first.suggestion / trained, SURELY_ALIKE):
        return trained

    # Each further image brings false alarms, which would decide where the images happen to hold no object.
    needed = min(SOME_EVIDENCE * images, GOOD_EVIDENCE)
    trials = _climb(look, trained, sizes, first, needed)
    octave = max(trials, key=trials.__getitem__)
    if trials[octave].evidence <= (MARGIN if sizes else MARGIN_WITHOUT_SIZES) * trials[0].evidence:
        octave = 0
    chosen, far_off = trials[octave], trials.get(octave - 2) or trials.get(octave + 2)
    # A model that sees as much at four times the distance cannot tell scales apart.
    is_telling = chosen.evidence >= max(needed, PEAK * far_off.evidence if far_off else 0)
    if not is_telling or _is_within(chosen.suggestion / trained, ALIKE):
        return trained
    scale = chosen.suggestion * (FOR_THE_UNSEEN if sizes and chosen.suggestion > trained else 1)
    return float(f"{np.clip(scale, *SCALES):.2g}")


def _climb(
    look: Callable[[float], Objects], trained: float, sizes: ObjectSizes, first: Trial, needed: float
) -> dict[int, Trial]:
    """A trial for each octave, from coarse to fine, until one is past the peak."""
    trials = {0: first}
    for octave in OCTAVES:
        if not SCALES[0] <= (scale := trained * 2.0**octave) <= SCALES[1]:
            continue
        # The first look had nothing to guide it. If it saw little, look again where the coarser ones point.
        if octave != 0 or first.evidence < GOOD_EVIDENCE:
            trial = _judge(look(scale), scale, sizes)
            trials[octave] = max(trial, trials.get(octave, trial))
        best, latest = max(trials.values()), trials[octave]
        # Even one object makes a peak. Far beyond it, its own parts would pass for objects.
        is_peak = best.evidence >= min(max(needed, PEAK * latest.evidence), GOOD_EVIDENCE)
        if octave >= 0 and is_peak and latest < best and latest.suggestion <= scale:
            break
    return trials


def _judge(objects: Objects, scale: float, usual_sizes: ObjectSizes) -> Trial:
    objects = objects[objects.scores > FAINT]
    if not len(objects):
        return Trial(0, scale)
    sizes = np.sqrt(objects.sides.prod(axis=1))
    recorded = [usual_sizes.get(name, (size,) * 3) for name, size in zip(objects.categories, sizes, strict=True)]
    small, usual, large = np.log(recorded).T
    shortfalls = usual - np.log(sizes)
    spreads = np.maximum((large - small) / DEVIATIONS_FROM_5_TO_95, MIN_SPREAD)

    confidence = objects.scores - FAINT
    evidence = np.sort(confidence * np.exp(-((shortfalls / spreads) ** 2) / 2))[-WITNESSES:].sum()
    # Cars say more of the scale than planes do, since their sizes vary less.
    shortfall = np.percentile(shortfalls, 50, weights=confidence / spreads**2, method="inverted_cdf")
    return Trial(float(evidence), scale * math.exp(shortfall))


def _is_within(ratio: float, factor: float) -> bool:
    return 1 / factor <= ratio <= factor
