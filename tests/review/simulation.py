"""The Calibrate queue in simulated worlds, for the tests and for study_review."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from slipcli.care.calibration import calibrated, checked_settings
from slipcli.care.draws import UNASKED, Pool
from slipcli.care.precision import precision_threshold
from slipcli.reviewing.drawing import DrawQueue
from slipcli.reviewing.session import GRID_SIZE
from tests.care.worlds import draw_scenes

SETTINGS = checked_settings("precision", 0.1, 0.9)


def pool_of(scores, right, scenes, random):
    """All are candidates of the first of two values."""
    count = len(scores)
    return Pool(
        "Thing",
        "Kind",
        ["A", "B"],
        np.column_stack([expit(scores), np.zeros(count)]),
        np.where(right, 0, 1),
        np.ones(count, bool),
        scenes,
        is_annotated=np.zeros(count, bool),
        scene_lots=random.random(scenes.max() + 1)[scenes],
        object_lots=random.random(count),
    )


def worked_through(pool, gate=False):
    """What is known of the pool's truth once a reviewer has emptied the queue."""
    queue, known = DrawQueue(pool, SETTINGS, gate=gate), np.full(len(pool.truth), UNASKED)
    while rows := queue.next_rows(known)[:GRID_SIZE]:
        known[rows] = pool.truth[rows]
    return known


def broken_promises(sizes, trend, correlation, scenes, draws, is_peeking=False):
    """Every threshold of these worlds is bad, so each certificate is a broken promise."""
    random, broken = np.random.default_rng(0), 0
    for scores, right, scene in draw_scenes(sizes, trend, correlation, scenes, draws):
        if is_peeking:
            looks = (slice(size) for size in range(22, min(len(scores), 264)))
            broken += any(precision_threshold(scores[own], right[own], 0.1, 0.9, scene[own]) for own in looks)
            continue
        pool = pool_of(scores, right, scene, random)
        found, _ = calibrated(SETTINGS, [replace(pool, truth=worked_through(pool))], gate=False)
        broken += found.entry("Thing", "Kind", "A").guaranteed
    return broken
