"""One optimiser step, with DDP, accumulation and mixed precision."""

import math
from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from slipcli.errors import SlipError, option
from slipcli.modeling.cpu_kernels import keep_freed_memory, use_cpu_kernels
from slipcli.modeling.devices import DTYPES, precision_on
from slipcli.modeling.ranks import Ranks
from slipcli.progress import activity
from slipcli.training.feed import to_device
from slipcli.training.job import Objective
from slipcli.training.recipe import Runtime, Schedule


class Stepper:
    def __init__(self, objective: Objective, schedule: Schedule, runtime: Runtime, ranks: Ranks) -> None:
        objective.to(ranks.device).train()
        if runtime.compile:
            objective.compile_towers()
        elif ranks.device.type == "cpu":
            use_cpu_kernels(objective)
            keep_freed_memory()
        self._ranks, self._max_norm = ranks, schedule.max_gradient_norm
        self._dtype = DTYPES[precision_on(ranks.device, runtime.precision)]
        self._scaler = torch.amp.GradScaler(ranks.device.type, enabled=self._dtype == torch.float16)
        self._optimiser = torch.optim.AdamW(_parameter_groups(objective, schedule.weight_decay), fused=True)
        self._parameters = [parameter for group in self._optimiser.param_groups for parameter in group["params"]]
        self._model: nn.Module = objective
        if ranks.size > 1:
            options: dict[str, Any] = {"forward_sync_buffers": False, "gradient_as_bucket_view": True}
            with activity.waiting():
                self._model = DistributedDataParallel(objective, process_group=ranks.gradient_group(), **options)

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
        norm = nn.utils.get_total_norm([p.grad for p in self._parameters if p.grad is not None])
        losses = self._checked_mean(passes, batches, norm)
        if self._max_norm:
            nn.utils.clip_grads_with_norm_(self._parameters, self._max_norm, norm)
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate * group["rate_factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return losses

    def _backward(self, batch: Any, passes: int, is_last: bool) -> dict[str, Tensor]:
        model, device = self._model, self._ranks.device
        with model.no_sync() if isinstance(model, DistributedDataParallel) and not is_last else nullcontext():
            is_mixed = self._dtype != torch.float32
            with torch.autocast(device.type, self._dtype if is_mixed else None, enabled=is_mixed):
                losses = model(to_device(batch, device))
            with activity.waiting():  # for the other ranks' gradients
                self._scaler.scale(torch.stack(list(losses.values())).sum() / passes).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _checked_mean(self, passes: list[dict[str, Tensor]], batches: list[Any], norm: Tensor) -> dict[str, float]:
        figures = torch.stack([torch.stack([*losses.values(), norm]) for losses in passes])
        with activity.waiting():
            rows = figures.tolist()  # the one time that the stepper waits for its device
        values, gradient_norm = [row[:-1] for row in rows], rows[0][-1]
        own = list(zip(values, (batch.names for batch in batches), strict=True))
        everyone = [entry for entries in self._ranks.gather(own) for entry in entries]
        blamed = [name for losses, names in everyone if not math.isfinite(sum(losses)) for name in names]
        # Under fp16 an infinite gradient is routine: the scaler skips that step.
        if not blamed and not self._scaler.is_enabled() and not math.isfinite(gradient_norm):
            blamed = [name for _, names in everyone for name in names]
        if blamed:
            raise SlipError(
                f"the loss or its gradient is not finite on {'; '.join(dict.fromkeys(blamed))}. The weights were not "
                "updated. Resume with runtime.precision=fp32; or mend those samples or lower schedule.learning_rate, "
                f"and start again with {option('force', True)}."
            )
        columns = zip(*(losses for losses, _ in everyone), strict=True)
        return {name: sum(column) / len(column) for name, column in zip(passes[0], columns, strict=True)}


def _parameter_groups(objective: Objective, weight_decay: float) -> list[dict[str, Any]]:
    """Biases, norms and the temperature do not decay."""
    groups = defaultdict(list)
    for name, parameter in objective.named_parameters():
        if parameter.requires_grad:
            groups[objective.rate_factor(name), weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return [{"params": own, "rate_factor": factor, "weight_decay": decay} for (factor, decay), own in groups.items()]
