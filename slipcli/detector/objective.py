"""The detector in training."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torchvision.ops import box_iou

from slipcli.detector.assignment import assign_by_overlap, assign_by_receptive_field, choose, closest, is_ignored
from slipcli.detector.batches import SceneBatch
from slipcli.detector.head import BOX_CODER
from slipcli.detector.model import Detector
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.recipe import DetectorRecipe
from slipcli.detector.targets import Targets, known_answers
from slipcli.sacl.loss import presence_loss, sacl_loss, similarity
from slipcli.sacl.text import encode_texts
from slipcli.training.job import Objective
from slipcli.vocabulary.prompts import Prompt

MATCH_IOU = 0.5
_ASSIGNERS = {"rfla": assign_by_receptive_field, "max-iou": assign_by_overlap}


class SampledRegions(NamedTuple):
    boxes: Tensor  # the positive ones first
    objects: Tensor  # the object that each positive one matches


class DetectorObjective(Objective):
    short_embeddings: Tensor

    def __init__(self, detector: Detector, recipe: DetectorRecipe, short_prompts: Sequence[Prompt]) -> None:
        """`detector` is on the device that it will train on."""
        super().__init__()
        self.detector, self._recipe = detector, recipe
        with torch.no_grad():
            embeddings = encode_texts(detector.text, list(map(str, short_prompts)))
        self.register_buffer("short_embeddings", embeddings, persistent=False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # A rank's few images are too small a sample to improve on pretrained batch statistics.
        if self._recipe.start_from or self._recipe.model.weights != "none":
            for module in self.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        return self

    def forward(self, batch: SceneBatch) -> dict[str, Tensor]:
        detector, sampling = self.detector, self._recipe.sampling
        pyramid = detector.pyramid(batch.images)
        sizes = [(image.shape[0], image.shape[1]) for image in batch.images]
        proposals = detector.proposer.propose(pyramid, sizes, sampling.proposals or detector.config.network.proposals)
        regions = [
            sample_regions(own.boxes, targets, sampling.regions)
            for own, targets in zip(proposals, batch.targets, strict=True)
        ]
        losses = detector.proposer.losses(pyramid, batch.targets, _ASSIGNERS[sampling.assigner], sampling.anchors)
        return losses | self._region_losses(pyramid, regions, batch)

    def _region_losses(self, pyramid: Pyramid, regions: list[SampledRegions], batch: SceneBatch) -> dict[str, Tensor]:
        embeddings, offsets = self.detector.head(pyramid, [own.boxes for own in regions])
        logits = similarity(embeddings, self._prompt_embeddings(batch), self.detector.logit_scale)
        per_image = []
        for (boxes, objects), targets in zip(regions, batch.targets, strict=True):
            answers = known_answers(targets.codes[objects], len(boxes) - len(objects), batch.codes, targets.annotated)
            is_positive = torch.arange(len(boxes), device=boxes.device) < len(objects)
            wanted = BOX_CODER.encode_single(targets.boxes[objects], boxes[: len(objects)])
            per_image.append((*answers, is_positive, wanted, targets.contrasts[objects]))
        is_true, is_false, is_positive, wanted, contrasts = (torch.cat(parts) for parts in zip(*per_image, strict=True))
        weights = self._recipe.loss
        return {
            "sacl": weights.sacl * sacl_loss(logits[is_positive], contrasts),
            "presence": weights.presence * presence_loss(logits, is_true, is_false),
            "box": weights.box * (offsets[is_positive] - wanted).abs().sum() / max(len(offsets), 1),
        }

    @torch.no_grad()
    def _prompt_embeddings(self, batch: SceneBatch) -> Tensor:
        return torch.cat([self.short_embeddings, encode_texts(self.detector.text, batch.long_texts)])[batch.rows]

    def rate_factor(self, parameter_name: str) -> float:
        return self._recipe.model.backbone_rate if parameter_name.startswith("detector.backbone.") else 1.0

    def compile_towers(self) -> None:
        self.detector.backbone.compile()
        self.detector.neck.compile()

    def export(self, folder: Path) -> None:
        self.detector.save(folder)


def sample_regions(proposals: Tensor, targets: Targets, count: int) -> SampledRegions:
    """The objects themselves are proposals too. At most a quarter of the sample is positive."""
    device = proposals.device
    overlaps, matches = closest(proposals, targets.boxes, box_iou)
    is_match = overlaps >= MATCH_IOU
    positives = torch.cat([targets.boxes, proposals[is_match]])
    objects = torch.cat([torch.arange(len(targets.boxes), device=device), matches[is_match]])
    chosen = choose(max(count // 4, 1), len(positives), device)
    background = proposals[~is_match & ~is_ignored(proposals, targets.ignore_regions)]
    background = background[choose(count - len(chosen), len(background), device)]
    return SampledRegions(torch.cat([positives[chosen], background]), objects[chosen])
