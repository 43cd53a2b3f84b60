"""A few of many, the same ones every time."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from slipcli.data.dataset import Dataset
from slipcli.data.threads import in_threads
from slipcli.structures.scene import Scene

REQUESTS_AT_ONCE = 16

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count`, evenly spaced."""
    return [items[place] for place in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def some_scenes(data: Dataset, count: int) -> dict[int, Scene]:
    indices = spread(range(len(data)), count)
    return dict(zip(indices, in_threads(data.scene, indices, REQUESTS_AT_ONCE), strict=True))
