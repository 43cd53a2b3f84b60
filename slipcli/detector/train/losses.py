"""The detector's losses, on the sampled anchors and regions of a batch."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from slipcli.detector.geometry import Geometry
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.rpn import RegionProposalNetwork
from slipcli.detector.train.recipe import Loss
from slipcli.detector.train.sampling import Sampled, matching_iou
from slipcli.detector.train.targets import Targets, known_answers
from slipcli.sacl.contrasts import NO_PROMPT
from slipcli.sacl.loss import presence_loss, sacl_loss


def proposal_losses(
    rpn: RegionProposalNetwork, pyramid: Pyramid, samples: Sequence[Sampled], targets: Sequence[Targets]
) -> dict[str, Tensor]:
    images = torch.cat([torch.full_like(own.items, image) for image, own in enumerate(samples)])
    logits, offsets = rpn.at_anchors(pyramid, images, torch.cat([own.items for own in samples]))
    anchors = rpn.anchors(pyramid).boxes

    errors = []
    for own, predicted, truth in zip(samples, _leading(offsets, samples), targets, strict=True):
        wanted = rpn.geometry.encode_anchors(truth.boxes[own.objects], anchors[own.items[: len(own.objects)]])
        errors.append(_box_error(predicted, wanted, own, truth))

    is_used = torch.cat([own.is_used for own in samples])
    is_object = torch.cat([_padded(own.is_positive, own) for own in samples])
    mistakes = functional.binary_cross_entropy_with_logits(logits, is_object.float(), is_used.float(), reduction="sum")
    count = is_used.sum().clamp(min=1)
    return {"objectness": mistakes / count, "proposal_box": torch.stack(errors).sum() / count}


def region_losses(
    logits: Tensor,
    offsets: Tensor,
    samples: Sequence[Sampled],
    targets: Sequence[Targets],
    prompt_codes: Tensor,
    geometry: Geometry,
    weights: Loss,
) -> dict[str, Tensor]:
    """`logits` is (regions, prompts), and `offsets` (regions, 4 or 5)."""
    errors, wanted, trues, falses, contrasts = [], [], [], [], []
    for own, predicted, truth in zip(samples, _leading(offsets, samples), targets, strict=True):
        regions = own.items[: len(own.objects)]
        errors.append(_box_error(predicted, geometry.encode_regions(truth.boxes[own.objects], regions), own, truth))

        refined = geometry.decode_regions(predicted.detach(), regions)
        overlaps = matching_iou(geometry, truth.has_shape, refined, truth.boxes).gather(1, own.objects[:, None])[:, 0]
        quality = _padded(overlaps if weights.quality else torch.ones_like(overlaps), own)

        codes, is_object = _padded(truth.codes[own.objects], own), _padded(own.is_positive, own)
        is_true, is_false = known_answers(codes, is_object, prompt_codes, truth.annotated)
        trues.append(is_true)
        is_near_miss = is_object[:, None] & (codes[:, :1] == prompt_codes[:, 0])
        wanted.append(quality[:, None] * torch.where(is_true, 1, weights.smoothing * is_near_miss))
        falses.append(is_false & own.is_used[:, None])

        # A region that is not positive is left with no rival, and so with no loss.
        contrast = truth.contrasts[own.objects]
        contrast[:, 1:] = contrast[:, 1:].masked_fill(~own.is_positive[:, None], NO_PROMPT)
        contrasts.append(contrast)

    is_positive = torch.cat([own.is_positive for own in samples])
    per_positive = len(is_positive) / is_positive.sum().clamp(min=1)
    sacl = sacl_loss(torch.cat(_leading(logits, samples)), torch.cat(contrasts), weights.smoothing) * per_positive
    presence = presence_loss(logits, torch.cat(trues), torch.cat(falses), torch.cat(wanted), weights.focal)
    box = torch.stack(errors).sum() / max(len(offsets), 1)
    return {"sacl": weights.sacl * sacl, "presence": weights.presence * presence, "box": weights.box * box}


def _box_error(predicted: Tensor, wanted: Tensor, sampled: Sampled, targets: Targets) -> Tensor:
    """L1 over the positive ones. An object whose orientation is unknown teaches only where its centre is."""
    errors = (predicted - wanted).abs()
    of_centre, of_shape = errors[:, :2].sum(dim=1), errors[:, 2:].sum(dim=1)
    return ((of_centre + of_shape * targets.has_shape[sampled.objects]) * sampled.is_positive).sum()


def _leading(outputs: Tensor, samples: Sequence[Sampled]) -> list[Tensor]:
    """Each image's first P rows, which hold its positive ones."""
    parts = outputs.split([len(own.items) for own in samples])
    return [part[: len(own.objects)] for part, own in zip(parts, samples, strict=True)]


def _padded(leading: Tensor, sampled: Sampled) -> Tensor:
    """From P rows to N, with zeros."""
    return torch.cat([leading, leading.new_zeros(len(sampled.items) - len(leading), *leading.shape[1:])])
