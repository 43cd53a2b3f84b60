"""One optimiser step, with DDP, accumulation and mixed precision."""

import math
from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from slipcli.errors import SlipError
from slipcli.modeling.cpu_kernels import keep_freed_memory, use_cpu_kernels
from slipcli.modeling.ranks import Ranks
from slipcli.training.feed import to_device
from slipcli.training.job import Objective
from slipcli.training.recipe import Precision, Runtime, Schedule


class Stepper:
    def __init__(self, objective: Objective, schedule: Schedule, runtime: Runtime, ranks: Ranks) -> None:
        objective.to(ranks.device).train()
        if runtime.compile:
            objective.compile_towers()
        elif ranks.device.type == "cpu":
            use_cpu_kernels(objective)
            keep_freed_memory()
        self._ranks, self._max_norm = ranks, schedule.max_gradient_norm
        self._dtype = _dtype(runtime.precision, ranks.device)
        self._scaler = torch.amp.GradScaler(ranks.device.type, enabled=self._dtype == torch.float16)
        self._optimiser = torch.optim.AdamW(_parameter_groups(objective, schedule.weight_decay), fused=True)
        self._parameters = [parameter for group in self._optimiser.param_groups for parameter in group["params"]]
        self._model: nn.Module = objective
        if ranks.size > 1:
            self._model = DistributedDataParallel(objective, forward_sync_buffers=False, gradient_as_bucket_view=True)

    def state_dict(self) -> dict[str, Any]:
        return {"optimiser": self._optimiser.state_dict(), "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])

    def step(self, batches: list[Any], learning_rate: float) -> dict[str, float]:
        """Returns the losses, averaged over passes and ranks. If one is not finite, nothing is updated."""
        self._optimiser.zero_grad()
        passes = [self._backward(batch, len(batches), batch is batches[-1]) for batch in batches]
        self._scaler.unscale_(self._optimiser)
        norm = nn.utils.get_total_norm([p.grad for p in self._parameters if p.grad is not None], foreach=True)
        losses = self._checked_mean(passes, batches, norm)
        if self._max_norm:
            nn.utils.clip_grads_with_norm_(self._parameters, self._max_norm, norm, foreach=True)
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate * group["rate_factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return losses

    def _backward(self, batch: Any, passes: int, is_last: bool) -> dict[str, Tensor]:
        model, device = self._model, self._ranks.device
        with model.no_sync() if isinstance(model, DistributedDataParallel) and not is_last else nullcontext():
            with torch.autocast(device.type, self._dtype, enabled=self._dtype is not None):
                losses = model(to_device(batch, device))
            self._scaler.scale(torch.stack(list(losses.values())).sum() / passes).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _checked_mean(self, passes: list[dict[str, Tensor]], batches: list[Any], norm: Tensor) -> dict[str, float]:
        values = torch.stack([torch.stack(list(losses.values())) for losses in passes]).tolist()
        own = list(zip(values, (batch.names for batch in batches), strict=True))
        everyone = [entry for entries in self._ranks.gather(own) for entry in entries]
        blamed = [name for losses, names in everyone if not math.isfinite(sum(losses)) for name in names]
        # Under fp16 an infinite gradient is routine: the scaler skips that step.
        if not blamed and not self._scaler.is_enabled() and not norm.isfinite():
            blamed = [name for _, names in everyone for name in names]
        if blamed:
            raise SlipError(
                f"the loss or its gradient is not finite on {'; '.join(dict.fromkeys(blamed))}. The weights were not "
                "updated. Resume with --set runtime.precision=fp32; or mend those samples or lower "
                "schedule.learning_rate, and start again with --force."
            )
        columns = zip(*(losses for losses, _ in everyone), strict=True)
        return {name: sum(column) / len(column) for name, column in zip(passes[0], columns, strict=True)}


def _dtype(precision: Precision, device: torch.device) -> torch.dtype | None:
    if precision != "auto":
        return {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def _parameter_groups(objective: Objective, weight_decay: float) -> list[dict[str, Any]]:
    """Biases, norms and the temperature do not decay."""
    groups = defaultdict(list)
    for name, parameter in objective.named_parameters():
        if parameter.requires_grad:
            groups[objective.rate_factor(name), weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return [{"params": own, "rate_factor": factor, "weight_decay": decay} for (factor, decay), own in groups.items()]
