"""Which sample comes when. The order is a function of the seed alone, so ranks agree and resuming needs no state."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from slipcli.vocabulary.prompts import Prompt

MAX_REPEATS = 10

Items = range | NDArray[np.integer]  # a source's item numbers, the rarer ones repeated


class Order:
    """An endless stream of epochs. In each, a source gets its quota of draws, which go round its items in turn."""

    def __init__(self, items: Sequence[Items], quotas: Sequence[float], seed: int) -> None:
        self._items, self._seed = items, seed
        self._quotas = [max(round(quota), 1) for quota in quotas]
        self._starts = np.cumsum([0, *self._quotas])
        self.epoch_size = sum(self._quotas)
        self._permutations: dict[int, dict[int, NDArray[np.int32]]] = defaultdict(dict)

    def __getitem__(self, draw: int) -> tuple[int, int]:
        """The source and its item."""
        epoch, position = divmod(draw, self.epoch_size)
        slot = self._permutation(self.epoch_size, 0, epoch, keep=2)[position]
        source = int(np.searchsorted(self._starts, slot, side="right")) - 1
        items, quota = self._items[source], self._quotas[source]
        cycle, place = divmod(epoch * quota + int(slot - self._starts[source]), len(items))
        shuffled = self._permutation(len(items), 1 + source, cycle, keep=math.ceil(quota / len(items)) + 1)
        return source, int(items[shuffled[place]])

    def _permutation(self, size: int, stream: int, number: int, *, keep: int) -> NDArray[np.int32]:
        """Only as many are kept as an epoch can need, since one for 15 million objects takes 60 MB."""
        kept = self._permutations[stream]
        if number not in kept:
            if len(kept) >= keep:
                del kept[min(kept)]
            kept[number] = np.arange(size, dtype=np.int32)
            np.random.default_rng((self._seed, stream, number)).shuffle(kept[number])
        return kept[number]


def rarity(descriptions: Iterable[Prompt] | Mapping[Prompt, int], balance: float) -> dict[Prompt, float]:
    """How many times as often an object of each description is drawn as one of the commonest. Takes counts too."""
    counts = Counter(descriptions)
    most = max(counts.values(), default=1)
    return {description: min((most / count) ** balance, MAX_REPEATS) for description, count in counts.items()}


def repeated(weights: Sequence[float] | NDArray[np.float64]) -> NDArray[np.integer]:
    """Item numbers, each about `weight` times, with rounding carried over to the next."""
    totals = np.cumsum(weights).round().astype(np.int64)
    counts = np.diff(totals, prepend=0).clip(min=1)
    return np.repeat(np.arange(len(weights), dtype=np.int32), counts)
