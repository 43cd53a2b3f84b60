"""The region head: a prompt-independent embedding and one class-agnostic box for each region."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from slipcli.detector.network import Network
from slipcli.detector.parts import PartAttention
from slipcli.detector.pooling import pool
from slipcli.detector.pyramid import BINS, Pyramid

WHOLE_WIDTH = 16  # beside its parts, a region's whole look has room for little more than whether it is an object


class RegionHead(nn.Module):
    def __init__(self, network: Network, embed_dim: int) -> None:
        super().__init__()
        width, oriented = network.head_width, network.oriented
        self.first = nn.Linear(BINS * BINS * network.pyramid_width, width)
        self.second = nn.Linear(width, width)
        self.embedding: nn.Module = nn.Linear(width, embed_dim)
        self.parts = None
        if network.part_heads:
            self.embedding = nn.Sequential(nn.Linear(width, WHOLE_WIDTH), nn.Linear(WHOLE_WIDTH, embed_dim))
            self.parts = PartAttention(network.pyramid_width, network.part_heads, embed_dim)
        self.offsets = nn.Linear(width, 4)
        self.turn = nn.Linear(width, 1) if oriented else None  # apart, so that either kind fine-tunes into the other
        self.logit_scale = nn.Parameter(torch.tensor(math.log(100)))
        for layer in filter(None, [self.offsets, self.turn]):
            nn.init.normal_(layer.weight, std=0.001)
            nn.init.zeros_(layer.bias)

    def forward(self, pyramid: Pyramid, boxes: list[Tensor]) -> tuple[Tensor, Tensor]:
        """(R, D) unit embeddings and (R, 4 or 5) offsets, for each image's boxes in turn."""
        images = torch.cat([own.new_full(own.shape[:1], image, dtype=torch.long) for image, own in enumerate(boxes)])
        pooled = pool(pyramid, torch.cat(boxes), images)
        hidden = self.second(self.first(pooled).relu()).relu().float()
        parts = self.parts(pooled.unflatten(1, (BINS * BINS, -1))) if self.parts else 0
        with torch.autocast(hidden.device.type, enabled=False):
            offsets = torch.cat([layer(hidden) for layer in (self.offsets, self.turn) if layer], dim=1)
            return functional.normalize(self.embedding(hidden) + parts, dim=1), offsets
