"""Learning from another detector, the mentor, as well as from the labels. It teaches where labels say nothing, too."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from slipcli.detector.model import Detector
from slipcli.detector.pooling import POOLED_LEVELS
from slipcli.detector.pyramid import Pyramid
from slipcli.errors import SlipError
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.modeling.devices import upload
from slipcli.sacl.loss import similarity
from slipcli.structures.poses import POSES

MIN_SCORE_FOR_BOX = 0.3  # the mentor's box means little where it sees no object
MAP_WEIGHT = 2.0  # against the scores and the boxes


class Prediction(NamedTuple):
    """The student's, for a batch."""

    pyramid: Pyramid
    regions: list[Tensor]  # of each image
    embeddings: Tensor  # (R, D)
    offsets: Tensor  # (R, 4 or 5)

    def of_first(self, images: int) -> "Prediction":
        rows = sum(map(len, self.regions[:images]))
        pyramid = Pyramid([level[:images] for level in self.pyramid.maps])
        return Prediction(pyramid, self.regions[:images], self.embeddings[:rows], self.offsets[:rows])


class Mentor:
    """No module, so that it is neither trained nor saved with the student."""

    def __init__(self, mentor: Detector, student: Detector, share: float) -> None:
        """It looks at this `share` of each batch's images."""
        for name in ("pyramid_width", "oriented"):
            if (own := getattr(student.config.network, name)) != (found := getattr(mentor.config.network, name)):
                raise SlipError(f"model.{name} is {own}, but the mentor {mentor.folder} has {found}. Make them equal.")
        # What only the student is taught is left to the labels.
        parts = sorted(set(mentor.config.taught_parts()) & set(student.config.taught_parts()))
        if not parts:
            raise SlipError(f"The mentor {mentor.folder} knows no category of the sources. Choose another, or none.")
        self._mentor, self._student, self._share = sped_up(mentor), student, share
        self._prompts = {model: upload(model.embed_prompts(parts), model.device) for model in (self._mentor, student)}

    def losses(self, images: Sequence[Tensor], prediction: Prediction) -> dict[str, Tensor]:
        mentor, student, count = self._mentor, self._student, math.ceil(self._share * len(images))
        images, prediction = images[:count], prediction.of_first(count)
        with torch.no_grad():
            sizes = upload([image.shape[:2] for image in images], mentor.device, torch.float32)
            pyramid = mentor.pyramid(images)
            boxes, embeddings = mentor.refine(pyramid, prediction.regions, sizes, POSES[0])
            scores = self._logits(mentor, embeddings).sigmoid()
            offsets = student.geometry.encode_regions(boxes, torch.cat(prediction.regions)).nan_to_num(0, 0, 0)
            confidence = functional.threshold(scores.amax(dim=1), MIN_SCORE_FOR_BOX, 0)

        logits = self._logits(student, prediction.embeddings)
        of_scores = functional.binary_cross_entropy_with_logits(logits, scores, reduction="none").sum(dim=1)
        of_boxes = (prediction.offsets - offsets).abs().sum(dim=1) * confidence
        of_maps = list(map(_unexplained_share, prediction.pyramid.maps[:POOLED_LEVELS], pyramid.maps))
        return {
            "mentor_scores": of_scores.mean(),
            "mentor_box": of_boxes.mean(),
            "mentor_maps": MAP_WEIGHT * torch.stack(of_maps).mean(),
        }

    def _logits(self, model: Detector, embeddings: Tensor) -> Tensor:
        return similarity(embeddings, self._prompts[model], model.logit_scale)


def _unexplained_share(features: Tensor, wanted: Tensor) -> Tensor:
    features = features[:, :, : wanted.shape[2], : wanted.shape[3]]  # the rest pads the batch's other images
    return functional.mse_loss(features.float(), wanted.float()) / wanted.float().var()
