"""One optimiser step, with DDP, accumulation and mixed precision."""

import math
from collections import defaultdict
from collections.abc import Container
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
from slipcli.training.muon import Muon, hidden_matrices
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
        self._optimisers = _optimisers(objective, schedule, self._dtype)
        self._parameters = [parameter for group in self._groups() for parameter in group["params"]]
        self._model: nn.Module = objective
        if ranks.size > 1:
            options: dict[str, Any] = {"forward_sync_buffers": False, "gradient_as_bucket_view": True}
            with activity.waiting():
                self._model = DistributedDataParallel(objective, process_group=ranks.gradient_group(), **options)

    def state_dict(self) -> dict[str, Any]:
        return {name: own.state_dict() for name, own in self._optimisers.items()} | {
            "scaler": self._scaler.state_dict()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, optimiser in self._optimisers.items():
            optimiser.load_state_dict(state[name])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])

    def step(self, batches: list[Any], learning_rate: float) -> dict[str, float]:
        """Returns the losses, averaged over passes and ranks. If one is not finite, nothing is updated."""
        self._model.zero_grad()
        passes = [self._backward(batch, len(batches), batch is batches[-1]) for batch in batches]
        for optimiser in self._optimisers.values():
            self._scaler.unscale_(optimiser)
        norm = nn.utils.get_total_norm([p.grad for p in self._parameters if p.grad is not None])
        figures = torch.stack([torch.stack([*losses.values(), norm]) for losses in passes])
        with activity.waiting():
            rows = figures.tolist()  # the one time that the stepper waits for its device
        has_gradient = math.isfinite(rows[0][-1])
        means = self._checked_means([row[:-1] for row in rows], batches, has_gradient)
        if self._max_norm:
            nn.utils.clip_grads_with_norm_(self._parameters, self._max_norm, norm)
        for group in self._groups():
            group["lr"] = learning_rate * group["rate_factor"]
        for optimiser in self._optimisers.values() if has_gradient else ():
            optimiser.step()
        self._scaler.update()
        return dict(zip(passes[0], means, strict=True))

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self._optimisers.values() for group in optimiser.param_groups]

    def _backward(self, batch: Any, passes: int, is_last: bool) -> dict[str, Tensor]:
        model, device = self._model, self._ranks.device
        with model.no_sync() if isinstance(model, DistributedDataParallel) and not is_last else nullcontext():
            is_mixed = self._dtype != torch.float32
            with torch.autocast(device.type, self._dtype if is_mixed else None, enabled=is_mixed):
                losses = model(to_device(batch, device))
            with activity.waiting():  # for the other ranks' gradients
                self._scaler.scale(torch.stack(list(losses.values())).sum() / passes).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _checked_means(self, values: list[list[float]], batches: list[Any], has_gradient: bool) -> list[float]:
        """Of each loss, over passes and ranks. `values` has this rank's, with a row for each pass."""
        own = list(zip(values, (batch.names for batch in batches), strict=True))
        everyone = [entry for entries in self._ranks.gather(own) for entry in entries]
        blamed = [name for losses, names in everyone if not math.isfinite(sum(losses)) for name in names]
        # Under fp16 an infinite gradient is routine: that step is skipped.
        if not blamed and not self._scaler.is_enabled() and not has_gradient:
            blamed = [name for _, names in everyone for name in names]
        if blamed:
            raise SlipError(
                f"the loss or its gradient is not finite on {'; '.join(dict.fromkeys(blamed))}. The weights were not "
                "updated. Resume with runtime.precision=fp32; or mend those samples or lower schedule.learning_rate, "
                f"and start again with {option('force', True)}."
            )
        columns = zip(*(losses for losses, _ in everyone), strict=True)
        return [sum(column) / len(column) for column in columns]


def _optimisers(objective: Objective, schedule: Schedule, dtype: torch.dtype) -> dict[str, torch.optim.Optimizer]:
    """By their names in a checkpoint."""
    learning = {parameter for parameter in objective.parameters() if parameter.requires_grad}
    matrices = learning & hidden_matrices(objective.model, schedule.muon)
    others = _parameter_groups(objective, learning - matrices, schedule.weight_decay)
    optimisers: dict[str, torch.optim.Optimizer] = {"optimiser": torch.optim.AdamW(others, fused=True)}
    if matrices:
        precision = dtype if dtype == torch.bfloat16 else torch.float32
        optimisers["muon"] = Muon(_parameter_groups(objective, matrices, schedule.weight_decay), precision)
    return optimisers


def _parameter_groups(objective: Objective, chosen: Container[Tensor], weight_decay: float) -> list[dict[str, Any]]:
    """Biases, norms and the temperature do not decay."""
    groups = defaultdict(list)
    for name, parameter in objective.named_parameters():
        if parameter in chosen:
            groups[objective.rate_factor(name), weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return [{"params": own, "rate_factor": factor, "weight_decay": decay} for (factor, decay), own in groups.items()]
