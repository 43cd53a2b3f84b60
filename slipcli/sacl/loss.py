"""The SACL loss.

N instances (crops or regions), P prompts, K negatives, D embedding width
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from slipcli.sacl.contrasts import NO_PROMPT

MAX_LOGIT_SCALE = math.log(1000)  # CLIP's own starts at 100, and has to stay free to learn


def similarity(instances: Tensor, prompts: Tensor, logit_scale: Tensor) -> Tensor:
    """(N, P) logits from (N, D) and (P, D) unit embeddings."""
    # Prompts that differ in one value are too close for half precision.
    with torch.autocast(instances.device.type, enabled=False):
        return logit_scale.clamp(max=MAX_LOGIT_SCALE).exp() * (instances.float() @ prompts.float().T)


def sacl_loss(logits: Tensor, contrasts: Tensor, smoothing: float = 0) -> Tensor:
    """The paper's softmax over each instance's own prompts. `contrasts` is (N, 1 + K), from `number_prompts`."""
    own = logits.gather(1, contrasts.clamp(min=0)).masked_fill(contrasts == NO_PROMPT, -math.inf)
    surprises = -own.log_softmax(dim=1).masked_fill(contrasts == NO_PROMPT, 0)
    usual = surprises.sum(dim=1) / (contrasts != NO_PROMPT).sum(dim=1)
    return surprises[:, 0].lerp(usual, smoothing).sum() / max(len(own), 1)


def presence_loss(logits: Tensor, is_true: Tensor, is_false: Tensor, wanted: Tensor, focal: float) -> Tensor:
    """A sigmoid on every pair whose answer is known, which lets a prompt be scored alone and reject background.

    `wanted` is (N, P): the scores to learn. Each pair counts by its error to the power
    `focal`, so that training does not drive a plausible second answer towards zero.
    """
    losses = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    losses = losses * (logits.sigmoid() - wanted).abs().pow(focal)
    return (losses * (is_true | is_false)).sum() / is_true.sum().clamp(min=max(len(logits), 1))
