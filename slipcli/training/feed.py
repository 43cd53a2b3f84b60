"""One rank's share of every step's batch."""

import math
import multiprocessing
import re
import signal
import socket
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from slipcli.errors import SlipError
from slipcli.modeling.devices import upload
from slipcli.modeling.ranks import Ranks
from slipcli.training.job import Batches

WORKER_GRACE_SECONDS = 120
SAMPLES_AHEAD = 32

Passes = list[Any] | SlipError  # a batch for each pass of a step


@dataclass(frozen=True)
class Feed:
    """Indexed by step. Every rank gets as many samples as every other, however the data is sharded."""

    batches: Batches[Any]
    ranks: Ranks
    passes: int
    pass_size: int
    seed: int

    @property
    def batch_size(self) -> int:
        return self.ranks.size * self.passes * self.pass_size

    def __getitem__(self, step: int) -> Passes:
        try:
            return [self._make(first) for first in self._draws(step)[:: self.pass_size]]
        except SlipError as error:
            return SlipError(str(error))  # raised in a worker, it would come back wrapped in a traceback

    def prefetch(self, step: int) -> None:
        self.batches.prefetch([self.batches.order[draw] for draw in self._draws(step)])

    def load(self, steps: range, workers: int | None, patience: float = 0) -> Generator[Passes]:
        """Each step's batches. Workers that give none in `patience` seconds, or that die, end it with an error."""
        on_cuda = self.ranks.device.type == "cuda"
        count = (4 if on_cuda else 0) if workers is None else workers
        loader = DataLoader(
            _Stream(replace(self, ranks=replace(self.ranks, group=None)), steps),
            batch_size=None,
            num_workers=count,
            collate_fn=_unchanged,
            pin_memory=on_cuda,
            timeout=patience if count else 0,
            worker_init_fn=_outlive_stop_signals,
            # NCCL and gloo have threads, and a fork may copy their locks while they are held.
            multiprocessing_context="spawn" if count and self.ranks.size > 1 else None,
        )
        others = set(multiprocessing.active_children())
        try:
            yield from loader
            return
        except RuntimeError as error:
            if not re.match(r"DataLoader (timed out|worker \(pid)", str(error)):
                raise
            cause = str(error).partition("\n")[0].rstrip(". ")
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()  # the process would wait for a stuck one as it exits
        mend = "Check its storage, memory and /dev/shm, or lower runtime.workers."
        yield SlipError(f"Rank {self.ranks.rank} on {socket.gethostname()} got no data ({cause}). {mend}")

    def _draws(self, step: int) -> range:
        share = self.passes * self.pass_size
        start = step * self.batch_size + self.ranks.rank * share
        return range(start, start + share)

    def _make(self, first_draw: int) -> Any:
        items = [self.batches.order[draw] for draw in range(first_draw, first_draw + self.pass_size)]
        return self.batches.make(items, Random(f"{self.seed} {first_draw}"))


@dataclass(frozen=True)
class _Stream(IterableDataset[Passes]):
    """Workers take the steps in turn, and each fetches ahead for its own."""

    feed: Feed
    steps: range

    def __iter__(self) -> Iterator[Passes]:
        worker = get_worker_info()
        own = self.steps[worker.id :: worker.num_workers] if worker else self.steps
        lead = math.ceil(SAMPLES_AHEAD / (self.feed.passes * self.feed.pass_size))
        for step in own[:lead]:
            self.feed.prefetch(step)
        for place, step in enumerate(own):
            if place + lead < len(own):
                self.feed.prefetch(own[place + lead])
            yield self.feed[step]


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
        return upload(item, device)
    if isinstance(item, list):
        return [to_device(part, device) for part in item]
    if hasattr(item, "_fields"):
        return type(item)(*(to_device(part, device) for part in item))
    return item
