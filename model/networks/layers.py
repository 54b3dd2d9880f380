"""Pre-norm transformer blocks on fused attention.

Shapes, here and throughout `model`: B narratives, K beams, N regions, M trace windows, T tokens,
S sentences, V words, D model width, H heads, d = D / H, L decoder layers.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from tracecap.model.config import ModelConfig
from tracecap.model.networks.linear import Linear


def sinusoids(places: Tensor, width: int) -> Tensor:
    """(..., width): the positional embeddings of any places, whole or not."""
    steps = torch.arange(0, width, 2, device=places.device)
    angles = places[..., None] * torch.exp(steps * (-math.log(10_000) / width))
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def projection(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, width), nn.LayerNorm(width))


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, T, D) to (B, H, T, d)."""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class Memory(NamedTuple):
    """The encoder's output as one decoder layer sees it, projected once."""

    keys: Tensor  # (B, H, N + M, d)
    values: Tensor
    mask: Tensor
    """(B, 1, 1, N + M), true where there is something to attend to; or (B, H, T, N + M), a bias."""


class SelfAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.qkv = Linear(config.width, 3 * config.width)
        self.out = Linear(config.width, config.width)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Without a mask, it is causal."""
        q, k, v = (split_heads(each, self.heads) for each in self.qkv(self.norm(x)).chunk(3, -1))
        mixed = scaled_dot_product_attention(q, k, v, attn_mask=mask, is_causal=mask is None)
        return self.out(join_heads(mixed))

    def step(self, x: Tensor, cache: Tensor) -> Tensor:
        """One new token. x: (B, K, D). cache: (t, B·K, 2, H, d); its last position is filled."""
        qkv = self.qkv(self.norm(x)).view(-1, 3, *cache.shape[3:])
        cache[-1] = qkv[:, 1:]
        k, v = cache.permute(2, 1, 3, 0, 4)
        return self.out(scaled_dot_product_attention(qkv[:, 0, :, None], k, v).reshape(x.shape))


class CrossAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.q = Linear(config.width, config.width)
        self.kv = Linear(config.width, 2 * config.width)
        self.out = Linear(config.width, config.width)

    def remember(self, encoded: Tensor, mask: Tensor) -> Memory:
        keys, values = (split_heads(each, self.heads) for each in self.kv(encoded).chunk(2, -1))
        return Memory(keys, values, mask)

    def forward(self, x: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """The output, and the queries (B, H, T, d), from which `weights` can be recomputed."""
        q = split_heads(self.q(self.norm(x)), self.heads)
        return self.out(join_heads(scaled_dot_product_attention(q, *memory))), q

    @staticmethod
    def weights(q: Tensor, memory: Memory) -> Tensor:
        """softmax(qkᵀ/√d), (B, H, T, N + M) float32, which fused attention never materialises."""
        logits = (q * q.shape[-1] ** -0.5) @ memory.keys.transpose(2, 3)
        if memory.mask.is_floating_point():
            return (logits.float() + memory.mask).softmax(-1)
        return logits.float().masked_fill(~memory.mask, -math.inf).softmax(-1)


def feed_forward(config: ModelConfig) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(config.width),
        Linear(config.width, config.feed_forward),
        nn.ReLU(),
        Linear(config.feed_forward, config.width),
    )


class EncoderBlock(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention, self.feed_forward = SelfAttention(config), feed_forward(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(x, mask))
        return x + self.dropout(self.feed_forward(x))


class DecoderBlock(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention, self.cross = SelfAttention(config), CrossAttention(config)
        self.feed_forward, self.dropout = feed_forward(config), nn.Dropout(config.dropout)

    def forward(
        self, x: Tensor, memory: Memory, cache: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """x is (B, T, D); or, with a cache, (B, K, D), so that beams share their image's memory."""
        x = x + self.dropout(self.attention(x) if cache is None else self.attention.step(x, cache))
        attended, queries = self.cross(x, memory)
        x = x + self.dropout(attended)
        return x + self.dropout(self.feed_forward(x)), queries
