"""The text encoder: CLIP's causal tower, run on each distinct token prefix once.

A causal tower gives a token the same state in every prompt that starts the same way. So prompts are packed into rows
as prefix trees, in which a token attends to its ancestors and keeps the position that it has in its prompt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
import torch
from open_clip.tokenizer import SimpleTokenizer
from open_clip.transformer import TextTransformer
from torch import Tensor
from torch.nn import functional

from slipcli.errors import SlipError
from slipcli.modeling.devices import upload

ROW_TOKENS = 128  # attention is quadratic in a row's length, and sharing stops at its end
PROMPTS_PER_PASS = 512


def encode_texts(tower: TextTransformer, texts: Sequence[str]) -> Tensor:
    """(P, D) unit embeddings, equal to the tower's own on padded prompts."""
    prompts = [tokenize(text) for text in texts]
    for text, tokens in zip(texts, prompts, strict=True):
        if len(tokens) > tower.context_length:
            limit = f"{len(tokens)} tokens, and the text encoder reads {tower.context_length}"
            raise SlipError(f"The prompt '{text[:200]}' has {limit}. Shorten it.")
    distinct = sorted(set(prompts))
    parts = [tower.text_projection.new_zeros(0, tower.output_dim)]
    for start in range(0, len(distinct), PROMPTS_PER_PASS):
        parts.append(_encode_sorted(tower, distinct[start : start + PROMPTS_PER_PASS]))
    places = {tokens: place for place, tokens in enumerate(distinct)}
    order = upload([places[tokens] for tokens in prompts], parts[0].device, torch.long)
    return functional.normalize(torch.cat(parts), dim=1).index_select(0, order)


@lru_cache(maxsize=16384)
def tokenize(text: str) -> tuple[int, ...]:
    tokenizer = _tokenizer()
    return (tokenizer.sot_token_id, *tokenizer.encode(text), tokenizer.eot_token_id)


@cache
def _tokenizer() -> SimpleTokenizer:
    return SimpleTokenizer()


@dataclass
class _Row:
    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # where each prompt's last token lies


def _pack(prompts: list[tuple[int, ...]], capacity: int) -> list[_Row]:
    """Sorted prompts, depth first: each adds only the tokens that it does not share with the one before."""
    rows = [_Row()]
    previous: tuple[int, ...] = ()
    for tokens in prompts:
        pairs = enumerate(zip(previous, tokens, strict=False))
        shared = next((position for position, (old, new) in pairs if old != new), len(previous))
        if rows[-1].tokens and len(rows[-1].tokens) + len(tokens) - shared > capacity:
            rows.append(_Row())
            shared = 0
        rows[-1].tokens += tokens[shared:]
        rows[-1].positions += range(shared, len(tokens))
        rows[-1].ends.append(len(rows[-1].tokens) - 1)
        previous = tokens
    return rows


def _encode_sorted(tower: TextTransformer, prompts: list[tuple[int, ...]]) -> Tensor:
    rows = _pack(prompts, ROW_TOKENS)
    # Rows of even length waste the least on padding.
    even = sum(len(row.tokens) for row in rows) // len(rows) + 8
    rows = min(rows, _pack(prompts, even), key=lambda packed: len(packed) * max(len(row.tokens) for row in packed))
    length = max(len(row.tokens) for row in rows)
    tokens, positions = np.zeros((2, len(rows), length), np.int64)
    for number, row in enumerate(rows):
        tokens[number, : len(row.tokens)], positions[number, : len(row.tokens)] = row.tokens, row.positions
    ends = [number * length + end for number, row in enumerate(rows) for end in row.ends]

    device = tower.positional_embedding.device
    depths = upload(positions, device)
    states = tower.token_embedding(upload(tokens, device))
    states = states + functional.embedding(depths, tower.positional_embedding)
    states = tower.transformer(states, attn_mask=_ancestors(depths).unsqueeze(1))
    last = states.flatten(0, 1).index_select(0, upload(ends, device))
    embeddings: Tensor = tower.ln_final(last) @ tower.text_projection
    return embeddings.float()


def _ancestors(depths: Tensor) -> Tensor:
    """(rows, query, key): in depth-first order, a key's subtree lasts until the next token that is no deeper."""
    places = torch.arange(depths.shape[1], device=depths.device)
    leaves_subtree = (depths[:, :, None] <= depths[:, None, :]) & (places[:, None] > places)
    return (leaves_subtree.cumsum(dim=1) == 0) & (places[:, None] >= places)
