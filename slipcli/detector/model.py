"""The detector: backbone, pyramid, proposals and region head, with the teacher's frozen text tower."""

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from slipcli.detector.backbone import Backbone
from slipcli.detector.geometry import UPRIGHT
from slipcli.detector.head import RegionHead
from slipcli.detector.network import Network
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.rpn import RegionProposalNetwork
from slipcli.modeling.config import ModelConfig, Width
from slipcli.modeling.devices import inference_precision, upload
from slipcli.modeling.poses import PoseCount
from slipcli.modeling.stored import StoredModel
from slipcli.sacl.text import TextConfig, encode_texts
from slipcli.structures.poses import POSES, Pose
from slipcli.vocabulary.prompts import atomic_prompts

PAD_TO = 32
MIN_OBJECTNESS = 3e-4

# A prompt scores as its weakest part (its category, or one value), or as its joined text, which is the paper's way.
PromptScoring = Literal["weakest", "joined"]


def padded(length: int) -> int:
    """The side that the network sees of an image's side."""
    return math.ceil(length / PAD_TO) * PAD_TO


class DetectorConfig(ModelConfig):
    network: Network
    text: TextConfig
    embed_dim: Width
    quick_gelu: bool
    scoring: PromptScoring
    score_shifts: dict[str, float] = Field(default={})  # by category: added to its prompts' logits outside training
    scale: PositiveFloat = 1.0  # what training resized images by
    gsd: PositiveFloat | None = None  # metres per pixel, after that resizing
    # For each category, the 5th, 50th and 95th percentile of sqrt(area), in the pixels that training saw.
    object_sizes: dict[str, tuple[PositiveFloat, PositiveFloat, PositiveFloat]] = Field(default={})
    poses: PoseCount = 1  # how many flips and turns detection averages over


class Regions(NamedTuple):
    """What may be an object in one image. None of it depends on a prompt."""

    boxes: Tensor  # (R, 4) xyxy pixels
    embeddings: Tensor  # (R, D) unit rows
    corners: Tensor | None = None  # (R, 4, 2), from an oriented detector


class Detector(StoredModel[DetectorConfig]):
    """Finds regions and embeds them. `Detector.load(folder)` opens one, and `slipcli.detect` runs it on scenes.

    The score of a prompt for a region is the sigmoid of
    `logit_scale.exp() * embedding @ embed_prompts([prompt])[0]`, plus its category's `config.score_shifts`.
    """

    kind = "detector"
    config_type = DetectorConfig
    part_embeddings: Tensor  # of each category and each `Category + Value`, so that asking seldom runs the text tower

    def __init__(self, config: DetectorConfig, backbone: Backbone | None = None) -> None:
        super().__init__(config)
        network = config.network
        self.scale, self.gsd, self.scoring = config.scale, config.gsd, config.scoring
        self.min_objectness = MIN_OBJECTNESS  # fainter proposals skip the region head
        self.backbone = backbone or Backbone(network)
        self.neck = FeaturePyramidNetwork(self.backbone.widths, network.pyramid_width, LastLevelMaxPool())
        self.proposer = RegionProposalNetwork(network.pyramid_width, network.anchor_scale, oriented=network.oriented)
        self.head = RegionHead(network, config.embed_dim)
        self.geometry = self.proposer.geometry
        with torch.device("meta"):  # its weights always come from elsewhere
            self.text = config.text.build(config.embed_dim, quick_gelu=config.quick_gelu).requires_grad_(False)
        self.text.attn_mask = self.text.build_causal_mask()
        parts = [*self.dictionary.categories, *map(str, atomic_prompts(self.dictionary, self.dictionary.categories))]
        self._part_rows = {text: row for row, text in enumerate(parts)}
        self.register_buffer("part_embeddings", torch.zeros(len(parts), config.embed_dim))

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Without a copy: a text tower that is never asked then stays on disk."""
        self.load_state_dict(weights, assign=True)
        self.float().to(memory_format=torch.channels_last)

    @property
    def logit_scale(self) -> Tensor:
        return self.head.logit_scale

    def forward(self, images: Tensor | Sequence[Tensor], poses: int = 1) -> list[Regions]:
        """Propose regions, and give each a box and an embedding.

        Args:
            images: RGB at the model's scale, as (N, 3, H, W) or a list of (3, H, W); uint8, or floats from 0 to 1.
            poses: the same proposals are looked at in this many flips and turns, from 1 to 8, and the results averaged.

        Returns:
            The regions of each image, before any NMS by prompt.
        """
        pixels = [(image * 255 if image.is_floating_point() else image).movedim(0, -1) for image in images]
        sizes = [(image.shape[0], image.shape[1]) for image in pixels]

        pyramid = self.pyramid(pixels)
        proposals = self.proposer.propose(pyramid, sizes, self.config.network.proposals, self.min_objectness)
        proposed = [own.boxes for own in proposals]
        views = [self._refine(pyramid, proposed, sizes, POSES[0])]
        for pose in POSES[1:poses] if any(map(len, proposed)) else ():
            pyramid = self.pyramid([pose.of_pixels(image) for image in pixels])
            views.append(self._refine(pyramid, proposed, sizes, pose))

        counts = list(map(len, proposed))
        boxes = self.geometry.mean(torch.stack([boxes for boxes, _ in views]))
        embeddings = normalize(torch.stack([embeddings for _, embeddings in views]).mean(dim=0), dim=1)
        return list(map(self._regions, boxes.split(counts), embeddings.split(counts), sizes))

    @torch.no_grad()
    def regions(self, images: Sequence[NDArray[np.uint8]], poses: int = 1) -> list[Regions]:
        """`forward` for (H, W, 3) arrays, in the device's precision for inference, with the results on the CPU."""
        with inference_precision(self.device):
            found = self([upload(torch.tensor(image), self.device).movedim(-1, 0) for image in images], poses)
        return [Regions(b.cpu(), e.cpu(), None if corners is None else corners.cpu()) for b, e, corners in found]

    def pyramid(self, images: Sequence[Tensor]) -> Pyramid:
        """Of (H, W, 3) images from 0 to 255, which may differ in size."""
        height, width = (padded(max(image.shape[axis] for image in images)) for axis in (0, 1))
        batch = torch.zeros(len(images), height, width, 3, device=self.device)
        for slot, image in zip(batch, images, strict=True):
            slot[: image.shape[0], : image.shape[1]] = self.normalised(image)
        maps = self.backbone(batch.permute(0, 3, 1, 2))
        levels = self.neck(OrderedDict((str(level), own) for level, own in enumerate(maps)))
        return Pyramid(list(levels.values()))

    def _refine(
        self, pyramid: Pyramid, proposals: list[Tensor], sizes: list[tuple[int, int]], pose: Pose
    ) -> tuple[Tensor, Tensor]:
        """Every image's boxes and embeddings in turn, as the head sees them in one pose."""
        geometry, device = self.geometry, self.device
        posed = [
            geometry.transformed(boxes, upload(pose.affine(width, height), device, boxes.dtype))
            for boxes, (height, width) in zip(proposals, sizes, strict=True)
        ]
        embeddings, offsets = self.head(pyramid, posed)
        refined = geometry.decode_regions(offsets, torch.cat(posed)).split(list(map(len, posed)))
        restored = []
        for boxes, (height, width) in zip(refined, sizes, strict=True):
            unposed = geometry.transformed(boxes, upload(pose.inverse_affine(width, height), device, boxes.dtype))
            restored.append(geometry.clipped(unposed, upload([width, height], device, boxes.dtype)))
        return torch.cat(restored), embeddings

    def _regions(self, boxes: Tensor, embeddings: Tensor, size: tuple[int, int]) -> Regions:
        upright = UPRIGHT.clipped(self.geometry.envelope(boxes), upload(size[::-1], boxes.device, boxes.dtype))
        return Regions(upright, embeddings, self.geometry.corners(boxes) if self.config.network.oriented else None)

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
