"""Reading a region by its parts. Each head attends to cells of its own, and sees them wherever in the box they lie."""

import torch
from torch import Tensor, nn

CELL_WIDTH = 128


class PartAttention(nn.Module):
    def __init__(self, channels: int, heads: int, embed_dim: int) -> None:
        super().__init__()
        self.cell = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, CELL_WIDTH), nn.ReLU())
        self.attention = nn.Linear(CELL_WIDTH, heads)
        self.embedding = nn.Linear(heads * CELL_WIDTH, embed_dim)

    def forward(self, cells: Tensor) -> Tensor:
        """(R, D) float32 from (R, cells, C)."""
        features = self.cell(cells)
        weights = self.attention(features).softmax(dim=1)
        parts = (weights.transpose(1, 2) @ features).flatten(1).float()
        with torch.autocast(cells.device.type, enabled=False):
            embeddings: Tensor = self.embedding(parts)
        return embeddings
