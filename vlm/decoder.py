"""The decoder, for inference. B pictures, K beams, T tokens, D width, H heads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tracecap.vlm.linear import Linear, MakeLinear
from tracecap.vlm.weights import Weights, under


@dataclass(frozen=True)
class Cache:
    """Every layer's keys and values. A picture's beams share one row, so none is ever copied.

    Each step appends a token for every beam, and `seen` says which of them are a beam's own.
    """

    tensors: Tensor
    """(layers, 2, B, key heads, room, D / H)."""
    seen: Tensor
    """(B, K, tokens held)."""
    place: int
    """The position of each beam's next token."""

    @classmethod
    def joined(cls, first: Cache, second: Cache) -> Cache:
        tensors = torch.cat([first.tensors, second.tensors], 2)
        return cls(tensors, torch.cat([first.seen, second.seen]), first.place)

    def kept(self, pictures: Tensor | None, beams: Tensor) -> Cache:
        """With these pictures (None: all), going on from these of the B·K beams."""
        tensors = self.tensors if pictures is None else self.tensors[:, :, pictures]
        seen = self.seen.flatten(0, 1)[beams]
        return Cache(tensors, seen.view(tensors.shape[2], -1, seen.shape[1]), self.place)


class _DecoderLayer:
    def __init__(self, weights: Weights, config: Any, linear: MakeLinear) -> None:
        def fused(*names: str, norm: str | None = None) -> Linear:
            weight = torch.cat([weights(f"{name}_proj.weight") for name in names])
            return linear(weight * weights(f"{norm}.weight") if norm else weight, None)

        self._heads, self._eps = config.num_attention_heads, config.rms_norm_eps
        self._qkv = fused(*(f"self_attn.{each}" for each in "qkv"), norm="input_layernorm")
        self._out = fused("self_attn.o")
        self._up = fused("mlp.gate", "mlp.up", norm="post_attention_layernorm")
        self._down = fused("mlp.down")

    def __call__(self, x: Tensor, turn: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, D). cache: (2, B, key heads, tokens so far, D / H), whose last T it fills."""
        heads, (_, _, key_heads, _, size), count = self._heads, cache.shape, x.shape[1]
        qkv = self._qkv(F.rms_norm(x, x.shape[2:], eps=self._eps))
        qkv = qkv.view(len(x), count, -1, size).transpose(1, 2)
        qk = qkv[:, : heads + key_heads]
        qk = torch.addcmul(qk * turn[0], qk.roll(size // 2, -1), turn[1])
        keys, values = cache
        keys[:, :, -count:], values[:, :, -count:] = qk[:, heads:], qkv[:, -key_heads:]
        # The heads that share keys go in as one longer sequence, so that the keys are read once.
        queries = qk[:, :heads].reshape(len(x), key_heads, -1, size)
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask)
        x = self._out(mixed.reshape(len(x), heads, count, size).transpose(1, 2).flatten(2)).add_(x)
        gate, up = self._up(F.rms_norm(x, x.shape[2:], eps=self._eps)).chunk(2, -1)
        return self._down(F.silu(gate).mul_(up)).add_(x)


class Decoder:
    """A Llama."""

    def __init__(self, weights: Weights, config: Any, linear: MakeLinear) -> None:
        text, self._config = under(weights, "model.text_model"), config
        self._head = linear(weights("lm_head.weight") * text("norm.weight"), None)
        self._embeddings = text("embed_tokens.weight")
        self._layers = [
            _DecoderLayer(under(text, f"layers.{number}"), config, linear)
            for number in range(config.num_hidden_layers)
        ]
        exponents = torch.arange(0, config.head_dim, 2, device=self._embeddings.device)
        self._rates = config.rope_parameters["rope_theta"] ** (-exponents / config.head_dim)

    def embed(self, tokens: Tensor) -> Tensor:
        return self._embeddings[tokens]

    def prefill(self, x: Tensor, room: int) -> tuple[Tensor, Cache]:
        """Read prompts (B, T, D), with `room` for more. Logits are (B, 1, words)."""
        (pictures, count, _), config = x.shape, self._config
        shape = (pictures, config.num_key_value_heads, count + room, config.head_dim)
        tensors = x.new_empty(len(self._layers), 2, *shape)
        places = torch.arange(count, device=x.device)
        x = self._read(x, places, tensors[..., :count, :], places <= places[:, None])
        seen = torch.ones(pictures, 1, count, dtype=torch.bool, device=x.device)
        return self._logits(x[:, -1:]), Cache(tensors, seen, count)

    def step(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Read a token for each beam, (B, K). Logits are (B, K, words)."""
        own = torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device)
        seen = torch.cat([cache.seen, own.expand(len(tokens), -1, -1)], 2)
        held, place = cache.tensors[..., : seen.shape[2], :], tokens.new_tensor([cache.place])
        x = self._read(self.embed(tokens), place, held, seen[:, None])
        return self._logits(x), Cache(cache.tensors, seen, cache.place + 1)

    def _read(self, x: Tensor, places: Tensor, held: Tensor, seen: Tensor) -> Tensor:
        angles = places[:, None] * self._rates
        cos, sin = angles.cos(), angles.sin()
        turn = torch.stack([torch.cat([cos, cos], 1), torch.cat([-sin, sin], 1)]).to(x.dtype)
        sharing = self._config.num_attention_heads // self._config.num_key_value_heads
        mask = torch.where(seen, 0, -torch.inf).to(x.dtype).tile(sharing, 1)
        for layer, cache in zip(self._layers, held, strict=True):
            x = layer(x, turn, cache, mask)
        return x

    def _logits(self, x: Tensor) -> Tensor:
        return self._head(F.rms_norm(x, x.shape[2:], eps=self._config.rms_norm_eps)).float()
