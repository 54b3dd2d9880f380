"""DINOv2 (Oquab et al. 2023), for inference. Its patches are alike where they show one thing."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from tracecap.files.hub import CONFIG, read_json
from tracecap.vlm.encoder import EncoderLayer
from tracecap.vlm.linear import MakeLinear
from tracecap.vlm.weights import Weights, affine, open_weights, under

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Its layers are SigLIP's under other names, with a gain on each branch's output.
_PARTS = {
    "layer_norm1": ("norm1", None),
    "self_attn.q_proj": ("attention.attention.query", None),
    "self_attn.k_proj": ("attention.attention.key", None),
    "self_attn.v_proj": ("attention.attention.value", None),
    "self_attn.out_proj": ("attention.output.dense", "layer_scale1.lambda1"),
    "layer_norm2": ("norm2", None),
    "mlp.fc1": ("mlp.fc1", None),
    "mlp.fc2": ("mlp.fc2", "layer_scale2.lambda1"),
}


class Dino:
    def __init__(self, folder: Path, side: int, device: torch.device, linear: MakeLinear) -> None:
        """`side` is the number of patches across."""
        self._config = config = SimpleNamespace(**read_json(folder / CONFIG))
        weights, self._pixels = (
            open_weights(folder, device, torch.float32),
            side * config.patch_size,
        )
        self._patch = affine(weights, "embeddings.patch_embeddings.projection")
        self._norm = affine(weights, "layernorm")
        places = weights("embeddings.position_embeddings")[0]
        self._first = weights("embeddings.cls_token")[0] + places[:1]
        grid = places[1:].T.unflatten(1, (config.image_size // config.patch_size, -1))
        self._places = F.interpolate(grid[None], side, mode="bicubic")
        self._layers = [
            EncoderLayer(_renamed(under(weights, f"encoder.layer.{number}")), config, linear)
            for number in range(config.num_hidden_layers)
        ]

    def __call__(self, picture: Image.Image) -> Tensor:
        """(side², D), row by row. The picture is squeezed into a square."""
        square = picture.resize((self._pixels,) * 2, Image.Resampling.BICUBIC)
        levels = (np.asarray(square) / 255 - _MEAN) / _STD
        pixels = torch.from_numpy(levels).to(self._places).permute(2, 0, 1)[None]
        patches = F.conv2d(pixels, *self._patch, stride=self._config.patch_size) + self._places
        x = torch.cat([self._first, patches[0].flatten(1).T])
        for layer in self._layers:
            x = layer(x)
        return F.layer_norm(x[1:], x.shape[1:], *self._norm, eps=self._config.layer_norm_eps)


def _renamed(weights: Weights) -> Weights:
    def read(name: str) -> Tensor:
        part, _, kind = name.rpartition(".")
        own, gain = _PARTS[part]
        tensor = weights(f"{own}.{kind}")
        return tensor * weights(gain).view(-1, *[1] * (tensor.ndim - 1)) if gain else tensor

    return read
