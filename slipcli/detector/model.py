"""The detector: backbone, pyramid, proposals and region head, with the teacher's frozen text tower."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize, pad
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from slipcli.detector.backbone import Backbone
from slipcli.detector.config import DetectorConfig, PromptScoring
from slipcli.detector.geometry import UPRIGHT
from slipcli.detector.head import RegionHead
from slipcli.detector.interface import AnyDetector, Regions, padded
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.rpn import RegionProposalNetwork
from slipcli.modeling.devices import inference_precision, upload
from slipcli.modeling.stored import StoredModel
from slipcli.raster.base import Pixels
from slipcli.sacl.text import encode_texts
from slipcli.structures.poses import POSES, Pose

__all__ = ["Detector", "DetectorConfig", "PromptScoring", "Regions", "padded"]

VOTING_IOU = 0.7
OWN_VOTE = 1e-6  # keeps a box that nothing votes for, such as one of no area


class Detector(AnyDetector, StoredModel[DetectorConfig]):
    """Finds regions and embeds them. `Detector.load(folder)` opens one, and `slipcli.detect` runs it on scenes.

    The score of a prompt for a region is the sigmoid of
    `logit_scale.exp() * embedding @ embed_prompts([prompt])[0]`, plus its category's `config.score_shifts`.
    """

    part_embeddings: Tensor

    def __init__(self, config: DetectorConfig, backbone: Backbone | None = None) -> None:
        super().__init__(config)
        network = config.network
        self.backbone = backbone or Backbone(network)
        self.neck = FeaturePyramidNetwork(self.backbone.widths, network.pyramid_width, LastLevelMaxPool())
        self.proposer = RegionProposalNetwork(network.pyramid_width, network.anchor_scale, oriented=network.oriented)
        self.head = RegionHead(network, config.embed_dim)
        self.geometry = self.proposer.geometry
        with torch.device("meta"):  # its weights always come from elsewhere
            self.text = config.text.build(config.embed_dim, quick_gelu=config.quick_gelu).requires_grad_(False)
        self.text.attn_mask = self.text.build_causal_mask()
        self.register_buffer("part_embeddings", torch.zeros(len(self._part_rows), config.embed_dim))

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Without a copy: a text tower that is never asked then stays on disk."""
        self.load_state_dict(weights, assign=True)
        self.float().to(memory_format=torch.channels_last)

    def compiled_weights(self) -> Iterable[Tensor]:
        parts = (self.backbone, self.neck, self.proposer, self.head)
        return chain(self.buffers(recurse=False), *(chain(part.parameters(), part.buffers()) for part in parts))

    @property
    def logit_scale(self) -> Tensor:
        return self.head.logit_scale

    @property
    def inverse_temperature(self) -> float:
        return float(np.exp(np.float32(self.logit_scale.item())))

    def forward(self, images: Tensor | Sequence[Tensor], poses: int = 1) -> list[Regions[Tensor]]:
        """Propose regions, and give each a box and an embedding.

        Args:
            images: RGB at the model's scale, as (N, 3, H, W) or a list of (3, H, W); uint8, or floats from 0 to 1.
            poses: the same proposals are looked at in this many flips and turns, from 1 to 8, and the results averaged.

        Returns:
            The regions of each image, before any NMS by prompt.
        """
        pixels = [(image * 255 if image.is_floating_point() else image).movedim(0, -1) for image in images]
        sizes = upload(torch.tensor([image.shape[:2] for image in pixels]), self.device, torch.float32)
        pyramid = self.pyramid(pixels)
        predictions = self.proposer(pyramid)
        posed = (self.pyramid([pose.of_pixels(image) for image in pixels]) for pose in POSES[1:poses])
        return self.regions_in(chain([pyramid], posed), predictions, sizes, self.min_objectness)

    def regions_in(
        self, pyramids: Iterable[Pyramid], predictions: list[Tensor], sizes: Tensor, min_objectness: float | Tensor
    ) -> list[Regions[Tensor]]:
        """The second half of `forward`, from each pose's pyramid, the RPN's output and (N, 2) heights and widths."""
        proposals = self.proposer.select(predictions, sizes, self.config.network.proposals, min_objectness)
        proposed = [own.boxes for own in proposals]
        views = [self.refine(pyramid, proposed, sizes, pose) for pyramid, pose in zip(pyramids, POSES, strict=False)]

        counts = [own.shape[0] for own in proposed]
        boxes = self.geometry.mean(torch.stack([boxes for boxes, _ in views]))
        embeddings = normalize(torch.stack([embeddings for _, embeddings in views]).mean(dim=0), dim=1)
        return list(map(self._regions, boxes.split(counts), embeddings.split(counts), sizes.unbind()))

    @torch.no_grad()
    def regions(self, images: Sequence[Pixels], poses: int = 1) -> list[Regions[Tensor]]:
        """`forward` for (H, W, 3) arrays, in the device's precision for inference, with the results on the CPU."""
        with inference_precision(self.device):
            found = self([upload(torch.tensor(image), self.device).movedim(-1, 0) for image in images], poses)
        return [Regions(b.cpu(), e.cpu(), None if corners is None else corners.cpu()) for b, e, corners in found]

    def pyramid(self, images: Sequence[Tensor]) -> Pyramid:
        """Of (H, W, 3) images from 0 to 255, which may differ in size."""
        height, width = (padded(max(image.shape[axis] for image in images)) for axis in (0, 1))
        batch = [pad(self.normalised(own), (0, 0, 0, width - own.shape[1], 0, height - own.shape[0])) for own in images]
        maps = self.backbone(torch.stack(batch).permute(0, 3, 1, 2))
        levels = self.neck(OrderedDict((str(level), own) for level, own in enumerate(maps)))
        return Pyramid(list(levels.values()))

    def refine(self, pyramid: Pyramid, proposals: list[Tensor], sizes: Tensor, pose: Pose) -> tuple[Tensor, Tensor]:
        """Every image's boxes and embeddings in turn, as the head sees them in one pose. `sizes` is (N, 2)."""
        geometry, limits = self.geometry, sizes.flip(1).unbind()
        posed = [geometry.posed(boxes, pose, own) for boxes, own in zip(proposals, limits, strict=True)]
        embeddings, offsets = self.head(pyramid, posed)
        refined = geometry.decode_regions(offsets, torch.cat(posed)).split([own.shape[0] for own in posed])
        restored = [
            geometry.clipped(geometry.unposed(boxes, pose, own), own)
            for boxes, own in zip(refined, limits, strict=True)
        ]
        return torch.cat(restored), embeddings

    def _regions(self, boxes: Tensor, embeddings: Tensor, size: Tensor) -> Regions[Tensor]:
        upright = UPRIGHT.clipped(self.geometry.envelope(boxes), size.flip(0))
        if self.config.network.oriented:
            return Regions(upright, embeddings, self.geometry.corners(boxes))
        return Regions(self._voted(upright, embeddings) if self.config.box_voting else upright, embeddings)

    def _voted(self, boxes: Tensor, embeddings: Tensor) -> Tensor:
        """Each box as the mean of those on the same object. A vote weighs its best category's score, squared."""
        rows = upload([self._part_rows[name] for name in self.categories], boxes.device)
        shifts = upload([self.config.score_shifts.get(name, 0.0) for name in self.categories], boxes.device)
        with torch.autocast(boxes.device.type, enabled=False):
            logits = self.logit_scale.exp() * embeddings @ self.part_embeddings[rows].T + shifts
            votes = (UPRIGHT.iou(boxes, boxes) > VOTING_IOU) * logits.amax(dim=1).sigmoid().square()
            return (votes @ boxes + OWN_VOTE * boxes) / (votes.sum(dim=1, keepdim=True) + OWN_VOTE)

    @torch.no_grad()
    def embed_prompts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        new = [text for text in texts if text not in self._part_rows]
        rows = self._part_rows | {text: row for row, text in enumerate(new, start=len(self._part_rows))}
        embeddings = torch.cat([self.part_embeddings, encode_texts(self.text, new)]).cpu().numpy()
        return embeddings[[rows[text] for text in texts]]

    @torch.no_grad()
    def load_foreign_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Take weights that were not saved under this dictionary, and encode its parts with their text tower."""
        self.load_weights(
            {name: own.clone() for name, own in weights.items()} | {"part_embeddings": self.part_embeddings}
        )
        self.part_embeddings = encode_texts(self.text, list(self._part_rows))
