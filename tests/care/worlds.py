"""Simulated scenes whose errors go together, for the tests and for study_care."""

import numpy as np
from scipy.special import ndtri

POPULATION = 50_000
_random = np.random.default_rng(0)

SIZES = {
    "1": np.full(POPULATION, 1),
    "5": np.full(POPULATION, 5),
    "20": np.full(POPULATION, 20),
    "geometric": _random.geometric(1 / 6, POPULATION),
    "log-normal": np.ceil(_random.lognormal(1.1, 1.2, POPULATION)).clip(1, 300).astype(int),
    "2 or 40": np.where(_random.random(POPULATION) < 0.1, 40, _random.integers(1, 4, POPULATION)),
}
# How a label's chance of being wrong depends on the size of its scene.
TRENDS = {
    "even": np.ones_like,
    "root of size": np.sqrt,
    "size": lambda sizes: np.minimum(sizes, 60),
    "crowded half": lambda sizes: sizes >= np.median(np.repeat(sizes, sizes)),
}


def draw_scenes(sizes, trend, correlation, scenes, draws, error=0.1001):
    """Calibration sets as (scores, right, scenes). At every threshold, `error` of all the world's labels are wrong."""
    population, random = SIZES[sizes], np.random.default_rng(scenes)
    chances = TRENDS[trend](population).astype(float)
    limits = ndtri(chances * error / np.average(chances, weights=population))
    for _ in range(draws):
        drawn = random.integers(POPULATION, size=scenes)
        scene = np.repeat(np.arange(scenes), population[drawn])
        shared, own = random.normal(size=(2, scenes))[:, scene], random.normal(size=(2, len(scene)))
        luck = correlation**0.5 * shared[0] + (1 - correlation) ** 0.5 * own[0]
        yield 0.7 * shared[1] + own[1], luck > limits[drawn][scene], scene
