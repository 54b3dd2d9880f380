"""The encoder and the connector, for inference. P patches, S of them to a side, D width."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tracecap.vlm.linear import Linear, MakeLinear
from tracecap.vlm.weights import Weights, affine, under

_CACHED_ROWS = 256  # whose widest activations stay in a processor's cache


class EncoderLayer:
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
        weights, self._config = under(weights, "model.vision_model"), config
        self._patch = affine(weights, "embeddings.patch_embedding")
        self._places = weights("embeddings.position_embedding.weight")
        self._norm = affine(weights, "post_layernorm")
        self._layers = [
            EncoderLayer(under(weights, f"encoder.layers.{number}"), config, linear)
            for number in range(config.num_hidden_layers)
        ]

    def first_half(self, pixels: Tensor, places: Tensor | None = None) -> Tensor:
        """(3, side, side) to (P, D), row by row. Another shape needs its own `places`, (P, D)."""
        patches = F.conv2d(pixels[None], *self._patch, stride=self._config.patch_size)
        x = patches[0].flatten(1).T.contiguous() + (self._places if places is None else places)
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
        return self._project(to_cells(grid, self._factor))


def normalised(pixels: Tensor, processor: Any) -> Tensor:
    """(3, side, side), from RGB levels of 0 to 255 to what the encoder was trained on."""
    images, levels = processor.image_processor, pixels.double().permute(1, 2, 0) / 255
    mean, std = levels.new_tensor(images.image_mean), levels.new_tensor(images.image_std)
    return ((levels - mean) / std).permute(2, 0, 1)


def to_cells(patches: Tensor, factor: int) -> Tensor:
    """(S, S, D) to ((S / factor)², factor² D): each square of patches side by side, row by row."""
    side = len(patches) // factor
    return patches.reshape(side, factor, side, factor, -1).transpose(1, 2).reshape(side * side, -1)


def to_patches(cells: Tensor, factor: int) -> Tensor:
    """Undoes `to_cells`."""
    side = math.isqrt(len(cells))
    squares = cells.view(side, side, factor, factor, -1).transpose(1, 2)
    return squares.reshape(side * factor, side * factor, -1)


def grid_boxes(side: int) -> np.ndarray:
    """(side², 4), row by row."""
    row, column = np.divmod(np.arange(side * side), side)
    return (np.stack([column, row, column + 1, row + 1], 1) / side).astype(np.float32)
