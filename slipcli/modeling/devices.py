"""The device that a job runs on, and its arithmetic."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from slipcli.errors import SlipError, option
from slipcli.modeling.hardware import Device, Precision

__all__ = ["DTYPES", "Device", "Precision", "choose_device", "inference_precision", "precision_on", "upload"]

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(device: Device = "auto") -> torch.device:
    """`auto` is CUDA on a machine with NVIDIA GPUs, and otherwise the CPU. Under torchrun, each rank gets its own."""
    name = str(device).strip().lower()
    if not re.fullmatch(r"auto|cpu|mps(:0)?|cuda(:\d+)?", name):
        raise SlipError(f"{option('device', name)} is not a device. Choose from: auto; cpu; cuda; cuda:N; mps.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available() and not _installed_gpus()):
        return torch.device("cpu")
    if name.startswith("mps"):
        if not torch.backends.mps.is_available():
            raise SlipError(f"PyTorch finds no Apple GPU here. Pass {option('device', 'auto')}.")
        return torch.device("mps")
    return _cuda_device(name.partition(":")[2])


def _cuda_device(number: str) -> torch.device:
    on_cpu = f"or pass {option('device', 'cpu')}"
    if not torch.cuda.is_available():
        if not (gpus := _installed_gpus()):
            raise SlipError(f"No NVIDIA GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES, {on_cpu}.")
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "CPUs only"
        raise SlipError(
            f"This machine has {gpus}, which PyTorch {torch.__version__}, built for {build}, cannot use. Install the "
            f"build for the CUDA version that nvidia-smi shows (see pytorch.org), update the driver, {on_cpu}."
        )
    count = torch.cuda.device_count()
    index = int(number) if number else int(os.environ.get("LOCAL_RANK", "0")) % count
    if index >= count:
        raise SlipError(f"There is no cuda:{index}. Give {option('device')} one from cuda:0 to cuda:{count - 1}.")
    device = torch.device("cuda", index)
    try:
        torch.ones(1, device=device).item()  # a card that the build has no kernels for is "available" too
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        mend = f"Free it of other jobs, install a build of PyTorch that supports this card, {on_cpu}."
        raise SlipError(f"PyTorch cannot compute on {device} ({cause}). {mend}") from None
    return device


def _installed_gpus() -> str:
    """As the driver names them, whatever PyTorch makes of them. Those hidden on purpose do not count."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return ""
    if tool := shutil.which("nvidia-smi"):
        query = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader"]
        listing = subprocess.run(query, capture_output=True, text=True, check=False)
        if listing.returncode == 0 and (cards := listing.stdout.splitlines()):
            return f"{len(cards)} GPU(s) ({cards[0].replace(', ', ', driver ')})"
    return f"{count} GPU(s)" if (count := torch.cuda.device_count()) else ""


def precision_on(device: torch.device, training: Precision | None = None) -> str:
    """fp32, bf16 or fp16: for inference, or for `training` at that setting."""
    if training not in (None, "auto"):
        return str(training)
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    has_bf16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return "bf16" if training and has_bf16 else "fp32"


def rough_precision(device: torch.device) -> torch.autocast:
    """bf16 wherever it is fast, a CPU included: for results that people look at, and that no threshold meets."""
    is_fast = precision_on(device, "auto") == "bf16"
    return torch.autocast(device.type, torch.bfloat16 if is_fast else None, enabled=is_fast)


@contextmanager
def inference_precision(device: torch.device) -> Iterator[None]:
    """Autocast and TF32 on CUDA; no change elsewhere. Compare embeddings with prompts outside it."""
    if device.type != "cuda":
        yield
        return
    matmul: Any = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with torch.autocast("cuda", DTYPES[precision_on(device)]):
            yield
    finally:
        matmul.fp32_precision = before


def upload(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Numbers, an array or a tensor on the device. Unlike `torch.tensor(..., device=)`, it waits for no queued work."""
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")
