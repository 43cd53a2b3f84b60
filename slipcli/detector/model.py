"""The detector: backbone, pyramid, proposals and region head, with the teacher's frozen text tower."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import FeaturePyramidNetwork, clip_boxes_to_image
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from slipcli.detector.backbone import Backbone
from slipcli.detector.head import BOX_CODER, RegionHead
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.rpn import RegionProposalNetwork
from slipcli.modeling.poses import POSES, Pose, PoseCount, Size
from slipcli.modeling.stored import ModelConfig, StoredModel
from slipcli.sacl.text import TextConfig, encode_texts
from slipcli.settings import Settings
from slipcli.vocabulary.prompts import atomic_prompts

PAD_TO = 32
MIN_OBJECTNESS = 3e-4

# A prompt scores as its weakest part (its category, or one value), or as its joined text, which is the paper's way.
PromptScoring = Literal["weakest", "joined"]


class Network(Settings):
    """The defaults are the released SLIP-RS-T."""

    backbone: Annotated[str, Field(pattern=r"^[\w.\-]+$")] = "convnext_tiny.dinov3_lvd1689m"
    pyramid_width: PositiveInt = 256
    head_width: PositiveInt = 1024
    anchor_scale: PositiveFloat = 8.0  # an anchor's side, in strides
    proposals: PositiveInt = 3000


class DetectorConfig(ModelConfig):
    network: Network
    text: TextConfig
    embed_dim: PositiveInt
    quick_gelu: bool
    scoring: PromptScoring
    scale: PositiveFloat = 1.0  # what training resized images by
    gsd: PositiveFloat | None = None  # metres per pixel, after that resizing
    poses: PoseCount = 1  # how many flips and turns detection averages over


class Regions(NamedTuple):
    boxes: NDArray[np.float32]  # (R, 4)
    embeddings: NDArray[np.float32]  # (R, D) unit rows


class Detector(StoredModel[DetectorConfig]):
    kind = "detector"
    config_type = DetectorConfig
    part_embeddings: Tensor  # of each category and each `Category + Value`, so that asking seldom runs the text tower

    def __init__(self, config: DetectorConfig, backbone: Backbone | None = None) -> None:
        super().__init__(config)
        network = config.network
        self.scale, self.gsd, self.scoring = config.scale, config.gsd, config.scoring
        self.min_objectness = MIN_OBJECTNESS  # fainter proposals skip the region head
        self.backbone = backbone or Backbone(network.backbone)
        self.neck = FeaturePyramidNetwork(self.backbone.widths, network.pyramid_width, LastLevelMaxPool())
        self.proposer = RegionProposalNetwork(network.pyramid_width, network.anchor_scale)
        self.head = RegionHead(network.pyramid_width, network.head_width, config.embed_dim)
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

    def pyramid(self, images: Sequence[Tensor]) -> Pyramid:
        """Of (H, W, 3) uint8 images, which may differ in size."""
        height, width = (-(-max(image.shape[axis] for image in images) // PAD_TO) * PAD_TO for axis in (0, 1))
        batch = torch.zeros(len(images), height, width, 3, device=self.device)
        for slot, image in zip(batch, images, strict=True):
            slot[: image.shape[0], : image.shape[1]] = self.normalised(image)
        maps = self.backbone(batch.permute(0, 3, 1, 2), fuse=True)
        return Pyramid(list(self.neck(OrderedDict((str(level), own) for level, own in enumerate(maps))).values()))

    @torch.no_grad()
    def regions(self, images: Sequence[NDArray[np.uint8]], poses: int = 1) -> list[Regions]:
        """What may be an object in each (H, W, 3) image, which is already at the model's scale.

        The same proposals are looked at in each of `poses` flips and turns, and the boxes and embeddings averaged.
        """
        pixels, sizes = list(map(torch.tensor, images)), [(image.shape[0], image.shape[1]) for image in images]
        pyramid = self.pyramid(pixels)
        proposals = self.proposer.propose(pyramid, sizes, self.config.network.proposals, self.min_objectness)
        proposed = [own.boxes for own in proposals]
        views: list[list[tuple[Tensor, Tensor]]] = []
        for pose in POSES[: poses if any(map(len, proposed)) else 1]:
            pyramid = self.pyramid(list(map(pose.of_pixels, pixels))) if views else pyramid
            views.append(self._refine(pose, pyramid, sizes, proposed))
        found = []
        for own in zip(*views, strict=True):
            boxes, embeddings = (torch.stack(each).mean(dim=0) for each in zip(*own, strict=True))
            has_area = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
            found.append(Regions(boxes[has_area].cpu().numpy(), normalize(embeddings[has_area], dim=1).cpu().numpy()))
        return found

    def _refine(
        self, pose: Pose, pyramid: Pyramid, sizes: list[Size], proposals: list[Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        """Each image's boxes and embeddings, as the head sees them in one pose."""
        boxes = list(map(pose.of_boxes, proposals, sizes))
        embeddings, offsets = (output.split(list(map(len, boxes))) for output in self.head(pyramid, boxes))
        refined = map(pose.undone, map(BOX_CODER.decode_single, offsets, boxes), sizes)
        return list(zip(map(clip_boxes_to_image, refined, sizes), embeddings, strict=True))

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
