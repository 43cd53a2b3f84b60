"""The processes that torchrun started, or this one alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from slipcli.errors import SlipError

Value = TypeVar("Value")

# A rank that is done with its shards may wait long for the others.
PATIENCE = timedelta(hours=24)


@dataclass(frozen=True)
class Ranks:
    rank: int
    size: int
    device: torch.device

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, on every rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        distributed.all_gather_object(values, value)
        return values

    def on_first(self, job: Callable[[], Value]) -> Value:
        """Run `job` on the first rank while the others wait. All get its result, or its user error."""
        outcome: tuple[Any, str | None] = None, None
        if self.size == 1:
            return job()
        if self.is_first:
            try:
                outcome = job(), None
            except SlipError as error:
                outcome = None, str(error)
        result: Value
        result, problem = self.gather(outcome)[0]
        if problem is not None:
            raise SlipError(problem)
        return result


def default_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    """Joins torchrun's process group, unless an outer caller already has."""
    device = default_device()
    size = int(os.environ.get("WORLD_SIZE", "1"))
    is_outermost = size > 1 and not distributed.is_initialized()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # NCCL refuses two ranks on one GPU.
    has_own_gpu = device.type == "cuda" and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) <= torch.cuda.device_count()
    if is_outermost:
        distributed.init_process_group("nccl" if has_own_gpu else "gloo", timeout=PATIENCE)
    succeeded = False
    try:
        yield Ranks(distributed.get_rank() if size > 1 else 0, size, device)
        succeeded = True
    finally:
        # After an error, leaving an NCCL group would wait for ranks that are themselves waiting for this one.
        if is_outermost and (succeeded or not has_own_gpu):
            distributed.destroy_process_group()
