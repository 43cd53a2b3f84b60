"""Which sample comes when. The order is a function of the seed alone, so ranks agree and resuming needs no state."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from slipcli.vocabulary.prompts import Prompt

MAX_REPEATS = 10
MAX_SHUFFLED = 2**24  # items; a longer order is worked out draw by draw, and takes no memory


class Repeated:
    """Item numbers in order, each as often as its count says, without the memory that listing them would take."""

    def __init__(self, counts: NDArray[np.int32]) -> None:
        self._ends = counts.cumsum(dtype=np.int64)

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __getitem__(self, place: int) -> int:
        return int(self._ends.searchsorted(range(len(self))[place], side="right"))


Items = range | Repeated | NDArray[np.integer]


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
        slot = self._shuffled(position, self.epoch_size, 0, epoch, keep=2)
        source = int(np.searchsorted(self._starts, slot, side="right")) - 1
        items, quota = self._items[source], self._quotas[source]
        cycle, place = divmod(epoch * quota + slot - int(self._starts[source]), len(items))
        shuffled = self._shuffled(place, len(items), 1 + source, cycle, keep=math.ceil(quota / len(items)) + 1)
        return source, int(items[shuffled])

    def _shuffled(self, place: int, size: int, stream: int, number: int, *, keep: int) -> int:
        """What a stream's permutation of this number has at `place`. Only as many are kept as an epoch can need."""
        if size > MAX_SHUFFLED:
            return _enciphered(place, size, f"{self._seed} {stream} {number}")
        kept = self._permutations[stream]
        if number not in kept:
            if len(kept) >= keep:
                del kept[min(kept)]
            kept[number] = np.arange(size, dtype=np.int32)
            np.random.default_rng((self._seed, stream, number)).shuffle(kept[number])
        return int(kept[number][place])


def _enciphered(place: int, size: int, key: str) -> int:
    """A keyed permutation of range(size): a Feistel network, applied again until its result is in range."""
    half = math.isqrt(size - 1) + 1
    while True:
        left, right = divmod(place, half)
        for round_ in range(4):
            left, right = right, (left + xxh3_64_intdigest(f"{key} {round_} {right}".encode())) % half
        if (place := left * half + right) < size:
            return place


def rarity(descriptions: Iterable[Prompt] | Mapping[Prompt, int], balance: float) -> dict[Prompt, float]:
    """How many times as often an object of each description is drawn as one of the commonest. Takes counts too."""
    counts = Counter(descriptions)
    most = max(counts.values(), default=1)
    return {description: min((most / count) ** balance, MAX_REPEATS) for description, count in counts.items()}


def repeated(weights: Sequence[float] | NDArray[np.float64]) -> Repeated:
    """Item numbers, each about `weight` times, with rounding carried over to the next."""
    totals = np.cumsum(weights, dtype=np.float64)
    totals = totals.round(out=totals).astype(np.int32)
    return Repeated(np.diff(totals, prepend=np.int32(0)).clip(min=1))
