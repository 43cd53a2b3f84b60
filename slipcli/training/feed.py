"""One rank's share of every step's batch."""

import signal
from collections.abc import Generator
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from slipcli.errors import SlipError
from slipcli.modeling.ranks import Ranks
from slipcli.training.job import Batches

WORKER_GRACE_SECONDS = 120


@dataclass(frozen=True)
class Feed(Dataset[list[Any] | SlipError]):
    """Indexed by step. Every rank gets as many samples as every other, however the data is sharded."""

    batches: Batches[Any]
    ranks: Ranks
    passes: int
    pass_size: int
    seed: int

    @property
    def batch_size(self) -> int:
        return self.ranks.size * self.passes * self.pass_size

    def __getitem__(self, step: int) -> list[Any] | SlipError:
        start = step * self.batch_size + self.ranks.rank * self.passes * self.pass_size
        try:
            return [self._make(start + number * self.pass_size) for number in range(self.passes)]
        except SlipError as error:
            return SlipError(str(error))  # raised in a worker, it would come back wrapped in a traceback

    def _make(self, first_draw: int) -> Any:
        items = [self.batches.order[draw] for draw in range(first_draw, first_draw + self.pass_size)]
        return self.batches.make(items, Random(f"{self.seed} {first_draw}"))

    def load(self, steps: range, workers: int | None) -> Generator[list[Any] | SlipError]:
        on_cuda = self.ranks.device.type == "cuda"
        count = (4 if on_cuda else 0) if workers is None else workers
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=count,
            collate_fn=_unchanged,
            pin_memory=on_cuda,
            worker_init_fn=_outlive_stop_signals,
        )
        yield from loader


def _outlive_stop_signals(_worker: int) -> None:
    """Schedulers signal every process of a job, and a rank needs its workers until it has saved a checkpoint."""
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: signal.alarm(WORKER_GRACE_SECONDS))


def _unchanged(item: Any) -> Any:
    return item


def to_device(item: Any, device: torch.device) -> Any:
    """Move every tensor in nested lists and named tuples."""
    if isinstance(item, torch.Tensor):
        return item.to(device, non_blocking=True)
    if isinstance(item, list):
        return [to_device(part, device) for part in item]
    if hasattr(item, "_fields"):
        return type(item)(*(to_device(part, device) for part in item))
    return item
