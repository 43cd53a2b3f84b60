"""Muon (Jordan and others, 2024): momentum whose singular values are evened out, so that rare directions learn too.

torch.optim.Muon takes no convolutions, and always computes in bf16, which is very slow on a CPU that lacks it.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from slipcli.errors import SlipError, suggest

MOMENTUM = 0.9
UPDATE_SIZE = 0.4  # of an entry, in learning rates; AdamW's is about 0.2
SIDES = range(32, 513)  # a thinner matrix has few directions, and a wider one costs more than it gains
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 4


def hidden_matrices(model: nn.Module, names: Iterable[str]) -> set[Tensor]:
    """The weights that Muon suits, within the modules of these names."""
    modules, weights = dict(model.named_modules()), set[Tensor]()
    for name in names:
        if name not in modules:
            raise SlipError(f"schedule.muon: the model has no module '{name}'. {suggest(name, modules)}")
        weights |= {layer.weight for layer in modules[name].modules() if isinstance(layer, nn.Linear | nn.Conv2d)}
    return {weight for weight in weights if min(weight.shape[0], weight[0].numel()) in SIDES}


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1, by the Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(self._update(weight), alpha=group["lr"])

    def _update(self, weight: Any) -> Tensor:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
        matrix = ahead.to(self._dtype).flatten(1)
        return orthogonalised(matrix).mul_(UPDATE_SIZE * math.sqrt(max(matrix.shape))).view_as(weight)
