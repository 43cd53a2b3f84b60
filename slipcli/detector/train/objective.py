"""The detector in training."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from slipcli.detector.model import Detector
from slipcli.detector.train.batches import SceneBatch
from slipcli.detector.train.distillation import Mentor, Prediction
from slipcli.detector.train.losses import proposal_losses, region_losses
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.detector.train.sampling import sample_anchors, sample_regions
from slipcli.files import Location
from slipcli.sacl.loss import similarity
from slipcli.sacl.text import encode_texts
from slipcli.training.job import Objective
from slipcli.vocabulary.prompts import Prompt


class DetectorObjective(Objective):
    short_embeddings: Tensor

    def __init__(
        self,
        detector: Detector,
        recipe: DetectorRecipe,
        short_prompts: Sequence[Prompt],
        mentor: Detector | None = None,
    ) -> None:
        """`detector` and `mentor` are on the device that it will train on."""
        super().__init__()
        self.detector, self._recipe = detector, recipe
        self._mentor = Mentor(mentor, detector, recipe.loss.mentor_share) if mentor else None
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
        rpn, geometry, targets = detector.proposer, detector.geometry, batch.targets
        sizes = [(image.shape[0], image.shape[1]) for image in batch.images]

        pyramid = detector.pyramid(batch.images)
        proposals = rpn.propose(pyramid, sizes, sampling.proposals or detector.config.network.proposals)
        pairs = list(zip(proposals, targets, strict=True))
        anchors = [sample_anchors(rpn.anchors(pyramid), own, truth, sampling, geometry) for own, truth in pairs]
        regions = [sample_regions(own.boxes, truth, sampling.regions, geometry) for own, truth in pairs]
        boxes = [own.items for own in regions]
        embeddings, offsets = detector.head(pyramid, boxes)
        logits = similarity(embeddings, self._prompt_embeddings(batch), detector.logit_scale)

        losses = proposal_losses(rpn, pyramid, anchors, targets)
        if self._mentor:
            taught = self._mentor.losses(batch.images, Prediction(pyramid, boxes, embeddings, offsets))
            losses |= {name: self._recipe.loss.mentor * loss for name, loss in taught.items()}
        return losses | region_losses(logits, offsets, regions, targets, batch.codes, geometry, self._recipe.loss)

    @torch.no_grad()
    def _prompt_embeddings(self, batch: SceneBatch) -> Tensor:
        return torch.cat([self.short_embeddings, encode_texts(self.detector.text, batch.long_texts)])[batch.rows]

    def rate_factor(self, parameter_name: str) -> float:
        return self._recipe.model.backbone_rate if parameter_name.startswith("detector.backbone.") else 1.0

    def compile_towers(self) -> None:
        self.detector.backbone.compile()
        self.detector.neck.compile()

    def export(self, folder: Location) -> None:
        self.detector.save(folder)
