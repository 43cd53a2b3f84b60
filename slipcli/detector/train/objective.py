"""The detector in training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from slipcli.detector.head import BOX_CODER
from slipcli.detector.model import Detector
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.train.assignment import paired_iou
from slipcli.detector.train.batches import SceneBatch
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.detector.train.sampling import SampledRegions, sample_anchors, sample_regions
from slipcli.detector.train.targets import known_answers
from slipcli.sacl.loss import presence_loss, sacl_loss, similarity
from slipcli.sacl.text import encode_texts
from slipcli.training.job import Objective
from slipcli.vocabulary.prompts import Prompt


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
        pairs, grid = list(zip(proposals, batch.targets, strict=True)), detector.proposer.anchors(pyramid)
        anchors = [sample_anchors(grid, own, targets, sampling) for own, targets in pairs]
        regions = [sample_regions(own.boxes, targets, sampling.regions) for own, targets in pairs]
        return detector.proposer.losses(pyramid, anchors) | self._region_losses(pyramid, regions, batch)

    def _region_losses(self, pyramid: Pyramid, regions: list[SampledRegions], batch: SceneBatch) -> dict[str, Tensor]:
        embeddings, offsets = self.detector.head(pyramid, [own.boxes for own in regions])
        logits = similarity(embeddings, self._prompt_embeddings(batch), self.detector.logit_scale)
        per_image = []
        for (boxes, objects), targets in zip(regions, batch.targets, strict=True):
            answers = known_answers(targets.codes[objects], len(boxes) - len(objects), batch.codes, targets.annotated)
            is_positive = torch.arange(len(boxes), device=boxes.device) < len(objects)
            per_image.append((*answers, is_positive, targets.boxes[objects], targets.contrasts[objects]))
        is_true, is_false, is_positive, truth, contrasts = (torch.cat(parts) for parts in zip(*per_image, strict=True))
        positives, weights = torch.cat([own.boxes for own in regions])[is_positive], self._recipe.loss
        quality = torch.ones_like(offsets[:, 0])
        if weights.quality:
            quality[is_positive] = paired_iou(BOX_CODER.decode_single(offsets.detach()[is_positive], positives), truth)
        errors = offsets[is_positive] - BOX_CODER.encode_single(truth, positives)
        return {
            "sacl": weights.sacl * sacl_loss(logits[is_positive], contrasts),
            "presence": weights.presence * presence_loss(logits, is_true, is_false, quality, weights.focal),
            "box": weights.box * errors.abs().sum() / max(len(offsets), 1),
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
