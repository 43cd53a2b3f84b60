"""Seeded rotated rectangles, and Shapely's view of them."""

import numpy as np
import shapely


def rectangles(centres, lengths, widths, degrees):
    turn = np.exp(1j * np.radians(degrees))
    unit = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    own = np.multiply.outer(lengths, unit.real) + 1j * np.multiply.outer(widths, unit.imag)
    points = own * np.reshape(turn, (-1, 1))
    return np.stack([points.real, points.imag], axis=-1) + np.reshape(centres, (-1, 1, 2))


def random_rectangles(random, count, spread):
    """Thin, square and ordinary; many on a grid and at round angles, so that edges touch and coincide."""
    is_round = random.random(count) < 0.4
    centres, lengths = random.uniform(0, spread, (count, 2)), random.uniform(10, 60, count)
    degrees = np.where(is_round, 45 * random.integers(0, 8, count), random.uniform(0, 360, count))
    centres[is_round], lengths[is_round] = centres[is_round].round(-1), lengths[is_round].round(-1)
    return rectangles(centres, lengths, lengths / random.choice([1, 2, 6, 50], count), degrees)


def shapely_iou(first, second):
    first, second = shapely.polygons(first), shapely.polygons(second)
    shared = shapely.area(shapely.intersection(first, second, grid_size=1e-9))
    return shared / (shapely.area(first) + shapely.area(second) - shared)
