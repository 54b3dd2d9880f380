"""SigLIP's two towers (Zhai et al. 2023), for inference. P patches, W windows, D width."""

from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor

from tracecap.files.gpus import uses_gpu
from tracecap.files.hub import CONFIG, WEIGHTS, read_json
from tracecap.pipeline.search.models import Model
from tracecap.vlm.encoder import Encoder, EncoderLayer
from tracecap.vlm.linear import fastest_linear
from tracecap.vlm.weights import affine, open_weights, under

# A config lists only what differs from these.
_BASE = {"num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
_BASE |= {"image_size": 224, "patch_size": 16}
_TOKENS = "text_model.embeddings.token_embedding.weight"


class _Tower:
    def __init__(self, folder: Path, part: str) -> None:
        self.device = torch.device("cuda" if uses_gpu() else "cpu")
        self.config = SimpleNamespace(**_BASE | read_json(folder / CONFIG).get(part, {}))
        self.weights = open_weights(folder, self.device, torch.float32)
        self.linear = fastest_linear(self.device, few_rows=False)


class PictureTower(_Tower):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "vision_config")
        self._encoder = Encoder(
            lambda name: self.weights(name.removeprefix("model.")), self.config, self.linear
        )
        self.side = self.config.image_size // self.config.patch_size
        places = self.weights("vision_model.embeddings.position_embedding.weight")
        self._places = places.T.reshape(1, -1, self.side, self.side)
        head = under(self.weights, "vision_model.head")
        (q, k, v), (q_bias, _, v_bias) = (
            head(f"attention.in_proj_{part}").chunk(3) for part in ("weight", "bias")
        )
        heads = self.config.num_attention_heads
        probe = F.linear(head("probe")[0, 0], q, q_bias).view(heads, 1, -1)
        # The one query is fixed, so it is folded into the keys' weights: (heads, D).
        self._probes = (probe @ k.view(heads, -1, len(k)))[:, 0] / probe.shape[-1] ** 0.5
        self._values, self._value_bias = v.view(heads, -1, len(v)), v_bias
        self._out, self._norm, self._up, self._down = (
            affine(head, name) for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")
        )

    def __call__(self, picture: Image.Image, grid: tuple[int, int] | None = None) -> np.ndarray:
        """(D,), of length 1."""
        return self._pooled(self.patches(picture, grid))[0]

    def windows(self, picture: Image.Image) -> np.ndarray:
        """(1 + W, D): the whole, and then each square of 2 × 2 patches.

        The picture is encoded once: a window only limits what the pooling attends to.
        """
        half = torch.arange(self.side, device=self.device) // 2
        window = (half[:, None] * self.side + half).flatten()
        outside = F.pad(window.unique()[:, None] != window, (0, 0, 1, 0))
        return self._pooled(self.patches(picture), outside)

    @torch.inference_mode()
    def patches(self, picture: Image.Image, grid: tuple[int, int] | None = None) -> Tensor:
        """(P, D), row by row. `grid` is patches across and down: by default, training's square."""
        across, down = grid or (self.side, self.side)
        size = across * self.config.patch_size, down * self.config.patch_size
        levels = torch.from_numpy(np.array(picture.resize(size, Image.Resampling.BILINEAR)))
        pixels = levels.to(self.device).permute(2, 0, 1) / 127.5 - 1
        places = F.interpolate(self._places, (down, across), mode="bicubic")[0].flatten(1).T
        return self._encoder.second_half(self._encoder.first_half(pixels, places))

    def _pooled(self, patches: Tensor, outside: Tensor | None = None) -> np.ndarray:
        """(P, D), and (W, P) for the patches that are outside each window, to (W, D)."""
        fits = (self._probes @ patches.T)[None]
        if outside is not None:
            fits = fits.masked_fill(outside[:, None], -torch.inf)
        return self.embed(fits.softmax(2) @ patches)

    def embed(self, pooled: Tensor) -> np.ndarray:
        """(W, D), from (W, heads or 1, D): the mean of the patches that each head attends to."""
        mixed = torch.einsum("hed,whd->whe", self._values, pooled).flatten(1)
        x = F.linear(mixed + self._value_bias, *self._out)
        normed = F.layer_norm(x, x.shape[1:], *self._norm, eps=self.config.layer_norm_eps)
        x = x + F.linear(F.gelu(F.linear(normed, *self._up), approximate="tanh"), *self._down)
        return F.normalize(x).cpu().numpy()


class TextTower(_Tower):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "text_config")
        weights, self._file = under(self.weights, "text_model"), folder / WEIGHTS
        self._places = weights("embeddings.position_embedding.weight")
        self._layers = [
            EncoderLayer(under(weights, f"encoder.layers.{number}"), self.config, self.linear)
            for number in range(self.config.num_hidden_layers)
        ]
        self._norm, self._head = affine(weights, "final_layer_norm"), affine(weights, "head")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # It reads the last place, so it needs the very padding that it was trained with.
        pad = self._tokenizer.token_to_id(read_json(folder / "tokenizer_config.json")["pad_token"])
        self._tokenizer.enable_truncation(len(self._places))
        self._tokenizer.enable_padding(length=len(self._places), pad_id=pad)
        self._scale, self._bias = self.weights("logit_scale").exp(), self.weights("logit_bias")

    def log_odds(self, cosines: np.ndarray) -> np.ndarray:
        """That a picture and a text belong together."""
        return self._scale.item() * cosines + self._bias.item()

    @torch.inference_mode()
    def __call__(self, text: str) -> np.ndarray:
        """(D,), of length 1. It was trained on lower case, and reads only its first 64 tokens."""
        tokens = self._tokenizer.encode(text.lower()).ids
        with safe_open(self._file, "pt") as file:  # the table is half of the model: leave it there
            table = file.get_slice(_TOKENS)
            x = torch.stack([table[token] for token in tokens]).to(self._places) + self._places
        for layer in self._layers:
            x = layer(x)
        last = F.layer_norm(x[-1], x.shape[1:], *self._norm, eps=self.config.layer_norm_eps)
        return F.normalize(F.linear(last, *self._head), dim=0).cpu().numpy()


@lru_cache(maxsize=1)
def picture_tower(encoder: Model) -> PictureTower:
    return PictureTower(encoder.fetch())


@lru_cache(maxsize=1)
def text_tower(encoder: Model) -> TextTower:
    return TextTower(encoder.fetch())
