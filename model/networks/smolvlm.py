"""SmolVLM for inference, in three plain parts: encoder, connector and decoder.

It reads the published safetensors, a tensor at a time, so the whole model is never held in floats.
Unlike transformers' modules, it can go on from the middle of the encoder, and beams share a prompt.

B pictures, K beams, P patches, T tokens, D width, H heads.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor

from tracecap.errors import TracecapError
from tracecap.files.hub import weight_files
from tracecap.model.devices import Compute
from tracecap.model.networks.linear import Linear, MakeLinear

Weights = Callable[[str], Tensor]
"""A checkpoint's tensor by its name, on the device and in the precision to compute in."""

_CACHED_ROWS = 256  # whose widest activations stay in a processor's cache


def open_weights(folder: Path, compute: Compute) -> Weights:
    homes: dict[str, Path] = {}
    for path in weight_files(folder):
        with safe_open(path, "pt") as file:
            homes |= dict.fromkeys(file.keys(), path)

    def read(name: str) -> Tensor:
        if name not in homes:
            raise TracecapError(f"The weights in {folder} lack {name}. Copy the whole model again.")
        # Opened anew, or every page that has been read would stay mapped, and count as memory.
        with safe_open(homes[name], "pt") as file:
            return file.get_tensor(name).to(compute.device, compute.dtype, copy=True)

    return read


def _under(weights: Weights, prefix: str) -> Weights:
    return lambda name: weights(f"{prefix}.{name}")


def _affine(weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    return weights(f"{name}.weight"), weights(f"{name}.bias")


class _EncoderLayer:
    def __init__(self, weights: Weights, config: Any, linear: MakeLinear) -> None:
        def fused(*names: str, norm: str | None = None) -> Linear:
            weight, bias = (
                torch.cat([weights(f"{name}.{part}") for name in names])
                for part in ("weight", "bias")
            )
            if norm:  # its gain and shift become part of the product that follows it
                bias = bias + weight @ weights(f"{norm}.bias")
                weight = weight * weights(f"{norm}.weight")
            return linear(weight, bias)

        self._heads, self._eps = config.num_attention_heads, config.layer_norm_eps
        self._qkv = fused(*(f"self_attn.{each}_proj" for each in "qkv"), norm="layer_norm1")
        self._out = fused("self_attn.out_proj")
        self._up, self._down = fused("mlp.fc1", norm="layer_norm2"), fused("mlp.fc2")

    def __call__(self, x: Tensor) -> Tensor:
        """(P, D) to (P, D)."""
        qkv = self._qkv(F.layer_norm(x, x.shape[1:], eps=self._eps))
        q, k, v = qkv.view(1, len(x), 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v)[0].transpose(0, 1).flatten(1)
        x = self._out(mixed).add_(x)
        for rows in x.split(_CACHED_ROWS if x.is_cpu else len(x)):
            hidden = self._up(F.layer_norm(rows, x.shape[1:], eps=self._eps))
            # Trained with the tanh form, which is within 0.0005 of this and takes thrice as long.
            rows += self._down(F.gelu(hidden))
        return x


class Encoder:
    """SigLIP's vision transformer."""

    def __init__(self, weights: Weights, config: Any, linear: MakeLinear) -> None:
        weights, self._config = _under(weights, "model.vision_model"), config
        self._patch = _affine(weights, "embeddings.patch_embedding")
        self._places = weights("embeddings.position_embedding.weight")
        self._norm = _affine(weights, "post_layernorm")
        self._layers = [
            _EncoderLayer(_under(weights, f"encoder.layers.{number}"), config, linear)
            for number in range(config.num_hidden_layers)
        ]

    def first_half(self, pixels: Tensor) -> Tensor:
        """(3, side, side) to (P, D), row by row."""
        patches = F.conv2d(pixels[None], *self._patch, stride=self._config.patch_size)
        x = patches[0].flatten(1).T.contiguous() + self._places
        for layer in self._layers[: len(self._layers) // 2]:
            x = layer(x)
        return x

    def second_half(self, x: Tensor) -> Tensor:
        """Any of `first_half`'s rows, which see only one another from here on."""
        for layer in self._layers[len(self._layers) // 2 :]:
            x = layer(x)
        return F.layer_norm(x, x.shape[-1:], *self._norm, eps=self._config.layer_norm_eps)


class Connector:
    """Each square of patches becomes one of the decoder's tokens."""

    def __init__(self, weights: Weights, factor: int, linear: MakeLinear) -> None:
        self._factor = factor
        self._project = linear(weights("model.connector.modality_projection.proj.weight"), None)

    def __call__(self, grid: Tensor) -> Tensor:
        """(side, side, D) to ((side / factor)², the decoder's D)."""
        side, factor = len(grid) // self._factor, self._factor
        squares = grid.reshape(side, factor, side, factor, -1).transpose(1, 2)
        return self._project(squares.reshape(side * side, -1))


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
        text, self._config = _under(weights, "model.text_model"), config
        self._head = linear(weights("lm_head.weight") * text("norm.weight"), None)
        self._embeddings = text("embed_tokens.weight")
        self._layers = [
            _DecoderLayer(_under(text, f"layers.{number}"), config, linear)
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
