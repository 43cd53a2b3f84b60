"""Which sample comes when. The order is a function of the seed alone, so ranks agree and resuming needs no state."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from slipcli.vocabulary.prompts import Prompt

MAX_REPEATS = 10


class Order:
    """An endless stream of epochs. In each, a source gets its quota of draws, which go round its items in turn."""

    def __init__(self, items: Sequence[NDArray[np.int64]], quotas: Sequence[float], seed: int) -> None:
        self._items, self._seed = items, seed
        self._quotas = [max(round(quota), 1) for quota in quotas]
        self._starts = np.cumsum([0, *self._quotas])
        self.epoch_size = sum(self._quotas)

    def __getitem__(self, draw: int) -> tuple[int, int]:
        """The source and its item."""
        epoch, position = divmod(draw, self.epoch_size)
        slot = _permutation(self.epoch_size, self._seed, 0, epoch)[position]
        source = int(np.searchsorted(self._starts, slot, side="right")) - 1
        items = self._items[source]
        cycle, place = divmod(epoch * self._quotas[source] + int(slot - self._starts[source]), len(items))
        return source, int(items[_permutation(len(items), self._seed, 1 + source, cycle)[place]])


@lru_cache(maxsize=64)
def _permutation(size: int, *seeds: int) -> NDArray[np.int32]:
    return np.random.default_rng(seeds).permutation(size).astype(np.int32)


def rarity(descriptions: Iterable[Prompt], balance: float) -> dict[Prompt, float]:
    """How many times as often an object of each description is drawn as one of the commonest."""
    counts = Counter(descriptions)
    most = max(counts.values(), default=1)
    return {description: min((most / count) ** balance, MAX_REPEATS) for description, count in counts.items()}


def repeated(weights: Sequence[float]) -> NDArray[np.int64]:
    """Item numbers, each about `weight` times, with rounding carried over to the next."""
    counts = np.diff(np.round(np.cumsum([0, *weights]))).astype(np.int64)
    return np.repeat(np.arange(len(weights)), counts.clip(min=1))
