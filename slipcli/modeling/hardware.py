"""What can be said of the machine without waiting for torch."""

import ctypes
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Union

from slipcli.errors import SlipError

if TYPE_CHECKING:
    import torch

Device = Union[str, "torch.device"]  # auto, cpu, cuda, cuda:N or mps
Precision = Literal["auto", "fp32", "bf16", "fp16"]

GPU_DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")  # NVIDIA's, a Jetson's, AMD's and WSL's
_OUT_OF_MEMORY = re.compile(r"out of memory|(can't|Failed to) allocate|not enough memory|ALLOC_FAILED|bad_alloc")


def device_name(device: Device) -> str:
    """That of `choose_device`, which is asked unless the answer is plainly the CPU."""
    name = str(device).strip().lower()
    if name == "cpu" or (name == "auto" and "torch" not in sys.modules and not _may_have_a_gpu()):
        return "cpu"
    from slipcli.modeling.devices import choose_device

    return str(choose_device(device))


def _may_have_a_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return bool(shutil.which("nvidia-smi")) or any(Path(driver).exists() for driver in GPU_DRIVERS)


@contextmanager
def explaining_out_of_memory(device: str, mend: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        is_hosts = isinstance(error, MemoryError) or "CPUAllocator" in str(error)
        if not (is_hosts or type(error).__name__ == "OutOfMemoryError" or _OUT_OF_MEMORY.search(str(error))):
            raise
        raise SlipError(f"{'The machine' if is_hosts else device} ran out of memory. {mend}") from None


def release_freed_memory() -> None:
    """Small results that are kept pin the freed heap around them, which would grow with every tile of a scene."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
