"""The processes that torchrun started, or this one alone.

Ranks talk over gloo, on the host, which leaves their GPUs' queues alone. NCCL carries gradients and nothing else.
One process on a CPU never imports torch here, so that a compiled model starts at once.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

from slipcli.errors import SlipError, option
from slipcli.modeling.hardware import Device, Precision, device_name, explaining_out_of_memory
from slipcli.progress import activity, note

if TYPE_CHECKING:
    import torch

Value = TypeVar("Value")

# A rank that is done with its shards may wait long for the others. Training has a watchdog with a far shorter limit.
PATIENCE = timedelta(hours=24)

_joined: ContextVar["Ranks | None"] = ContextVar("joined", default=None)


@dataclass(frozen=True)
class Ranks:
    """This process's place among those of a job."""

    rank: int
    size: int
    place: Device
    precision: str = "fp32"
    backend: str | None = None  # that carries gradients, if there are several ranks
    group: Any = None  # over gloo

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> "torch.device":
        device: torch.device = _torch().device(self.place)
        return device

    @property
    def hardware(self) -> dict[str, Any]:
        """What the job runs on, as JSON for its records."""
        name = _torch().cuda.get_device_name(self.device) if str(self.place).startswith("cuda") else None
        record = {"device": str(self.place), "name": name, "precision": self.precision}
        return record | {"ranks": self.size, "backend": self.backend, "torch": version("torch")}

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, on every rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        with activity.waiting():
            _torch().distributed.all_gather_object(values, value, self.group)
        return values

    def on_first(self, job: Callable[[], Value]) -> Value:
        """Run `job` on the first rank while the others wait. All get its result, or its user error."""
        if self.size == 1:
            return job()
        outcome: list[Any] = [None, None]
        if self.is_first:
            try:
                outcome[0] = job()
            except SlipError as error:
                outcome[1] = str(error)
        with activity.waiting():
            _torch().distributed.broadcast_object_list(outcome, 0, self.group)
        result: Value
        result, problem = outcome
        if problem is not None:
            raise SlipError(problem)
        return result

    def gradient_group(self) -> Any:
        """For DDP. Every rank has to ask for it."""
        return (
            _torch().distributed.new_group(backend="nccl", timeout=PATIENCE) if self.backend == "nccl" else self.group
        )


def on_first_rank(job: Callable[[], Value]) -> Value:
    """`Ranks.on_first`, for code that may or may not be running inside `join_ranks`."""
    return ranks.on_first(job) if (ranks := _joined.get()) else job()


@contextmanager
def join_ranks(
    device: Device = "auto",
    *,
    alone: bool = False,
    training: Precision | None = None,
    compiled: str | None = None,
    to_save_memory: str = "",
) -> Iterator[Ranks]:
    """Choose the device, join torchrun's other processes, and say what the job runs on.

    A job inside another, such as validation, gets the outer one's ranks.

    Args:
        device: auto, cpu, cuda, cuda:N or mps.
        alone: The job does not share its work, even under torchrun.
        training: The precision that a training job asks for, or auto for one that uses `rough_precision`.
        compiled: The precision of the compiled model that the job runs, if it runs one.
        to_save_memory: What to tell a user whose job runs out of memory.
    """
    if (outer := _joined.get()) and not (alone and outer.size > 1):
        yield outer
        return
    chosen = device_name(device)
    size = 1 if alone else int(os.environ.get("WORLD_SIZE", "1"))
    mend = to_save_memory or f"End other jobs that use it, or choose another {option('device')}."
    with ExitStack() as stack:
        stack.enter_context(explaining_out_of_memory(chosen, mend))
        if chosen.startswith("cuda"):
            stack.enter_context(_torch().cuda.device(_torch().device(chosen)))
        ranks = Ranks(0, 1, chosen, compiled or _precision(chosen, training))
        if size > 1:
            ranks = stack.enter_context(_process_group(ranks.device, ranks.precision, is_training=training is not None))
        note(_announcement(ranks))
        stack.callback(_joined.reset, _joined.set(ranks))
        yield ranks


def _torch() -> Any:
    import torch

    return torch


def _precision(device: str, training: Precision | None) -> str:
    if device == "cpu" and training is None:
        return "fp32"
    from slipcli.modeling.devices import precision_on

    return precision_on(_torch().device(device), training)


@contextmanager
def _process_group(device: "torch.device", precision: str, *, is_training: bool) -> Iterator[Ranks]:
    import torch
    from torch import distributed

    if device.type == "mps":
        raise SlipError("Ranks cannot share Apple's GPU. Run the command without torchrun.")
    is_ours = not distributed.is_initialized()  # a Python caller may have a group of its own
    with activity.waiting():
        if is_ours:
            distributed.init_process_group("gloo", timeout=PATIENCE)
        group: Any = distributed.group.WORLD if is_ours else distributed.new_group(backend="gloo", timeout=PATIENCE)
    rank, size = distributed.get_rank(), distributed.get_world_size()
    own_gpu = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
    gpus = Ranks(rank, size, device, group=group).gather(own_gpu)
    if any(gpus) and not all(gpus):
        raise SlipError(f"Rank {gpus.index(None)} has no GPU, and others have. Check nvidia-smi on its node.")
    # NCCL refuses two ranks on one GPU.
    uses_nccl = is_training and all(gpus) and len(set(gpus)) == size and distributed.is_nccl_available()
    succeeded = False
    try:
        yield Ranks(rank, size, device, precision, "nccl" if uses_nccl else "gloo", group)
        succeeded = True
    except RuntimeError as error:
        if "by peer" not in str(error):
            raise
        raise SlipError(f"Rank {rank} lost another rank, whose log says why. Run the same command again.") from None
    finally:
        # After an error, leaving an NCCL group would wait for ranks that are themselves waiting for this one.
        if is_ours and (succeeded or not uses_nccl):
            distributed.destroy_process_group()


def _announcement(ranks: Ranks) -> str:
    name = ranks.hardware["name"]
    device = f"{ranks.place} ({name})" if name else str(ranks.place)
    processes = f"{ranks.size} ranks over {ranks.backend}" if ranks.size > 1 else "one process"
    return f"Running on {device} in {ranks.precision}, as {processes}."
