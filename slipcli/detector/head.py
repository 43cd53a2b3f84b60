"""The region head: a prompt-independent embedding and one class-agnostic box for each region."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder

from slipcli.detector.pyramid import BINS, Pyramid

BOX_CODER = BoxCoder((10.0, 10.0, 5.0, 5.0))


class RegionHead(nn.Module):
    def __init__(self, pyramid_width: int, width: int, embed_dim: int) -> None:
        super().__init__()
        self.first = nn.Linear(BINS * BINS * pyramid_width, width)
        self.second = nn.Linear(width, width)
        self.embedding = nn.Linear(width, embed_dim)
        self.offsets = nn.Linear(width, 4)
        self.logit_scale = nn.Parameter(torch.tensor(math.log(100)))
        nn.init.normal_(self.offsets.weight, std=0.001)
        nn.init.zeros_(self.offsets.bias)

    def forward(self, pyramid: Pyramid, boxes: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Unit embeddings and box offsets for every image's boxes, one image after another."""
        images = torch.cat([own.new_full((len(own),), image, dtype=torch.long) for image, own in enumerate(boxes)])
        hidden = self.second(self.first(pyramid.pool(torch.cat(boxes), images)).relu()).relu()
        with torch.autocast(hidden.device.type, enabled=False):
            return functional.normalize(self.embedding(hidden.float()), dim=1), self.offsets(hidden.float())
