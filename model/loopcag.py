"""LoopCAG (Yan et al. 2021, §3.1): the vision-trace encoder and the caption decoder.

The shapes' letters are explained in layers.py.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tracecap.model.batch import Batch, Scene
from tracecap.model.config import Config
from tracecap.model.contrast import SentenceContrast
from tracecap.model.guidance import AttentionMix
from tracecap.model.layers import CrossAttention, DecoderBlock, EncoderBlock, Memory, sinusoids
from tracecap.model.vocabulary import START


class Outputs(NamedTuple):
    logits: Tensor  # (B, T, V); position i predicts token i
    attention: Tensor | None  # (B, T, N + M), mixed over layers and heads
    similarity: Tensor | None  # (B, S, S), trace segments against sentences


def projection(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width))


class LoopCAG(nn.Module):
    def __init__(self, config: Config, feature_width: int, vocabulary_size: int) -> None:
        super().__init__()
        model, self.width, self.heads = config.model, config.model.width, config.model.heads
        self.embed_features = projection(feature_width, model.width)
        self.embed_boxes = projection(5, model.width)
        self.embed_windows = projection(5, model.width) if model.trace else None
        self.embed_tokens = nn.Embedding(vocabulary_size, model.width)
        self.dropout = nn.Dropout(model.dropout)
        self.encoder = nn.ModuleList(EncoderBlock(model) for _ in range(model.encoder_layers))
        self.decoder = nn.ModuleList(DecoderBlock(model) for _ in range(model.decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(model.width), nn.LayerNorm(model.width)
        self.head = nn.Linear(model.width, vocabulary_size)
        # Without guidance the mix stays uniform, and still says where a word looked.
        self.guided = config.loss.guidance > 0
        self.mix = AttentionMix(model.decoder_layers, model.heads).requires_grad_(self.guided)
        self.contrast = SentenceContrast(model.width) if config.loss.contrastive > 0 else None

    def forward(self, batch: Batch, *, attention: bool = False) -> Outputs:
        """Teacher-forced on `batch.tokens`."""
        encoded, memories = self.encode(batch.scene)
        shifted = nn.functional.pad(batch.tokens[:, :-1], (1, 0), value=START)
        x = self.embed_tokens(shifted) + sinusoids(shifted.shape[1], self.width, shifted.device)
        x, weights = self.dropout(x), []
        for block, memory in zip(self.decoder, memories, strict=True):
            x, queries = block(x, memory)
            if attention or self.guided:
                weights.append(CrossAttention.weights(queries, memory))
        x = self.decoder_norm(x)
        trace_states = encoded[:, batch.scene.boxes.shape[1] :]
        return Outputs(
            logits=self.head(x),
            attention=self.mix(weights) if weights else None,
            similarity=self.contrast(trace_states, x, batch) if self.contrast else None,
        )

    def encode(self, scene: Scene) -> tuple[Tensor, list[Memory]]:
        """The states (B, N + M, D) of regions and then windows, and each decoder layer's view."""
        area = (scene.boxes[..., 2:] - scene.boxes[..., :2]).prod(-1, keepdim=True)
        x = self.embed_boxes(torch.cat([scene.boxes, area], -1))
        autocast = torch.is_autocast_enabled(x.device.type)  # which casts float16 by itself
        x = x + self.embed_features(scene.features if autocast else scene.features.float())
        mask = scene.region_mask
        if self.embed_windows:
            order = sinusoids(scene.windows.shape[1], self.width, x.device)
            x = torch.cat([x, self.embed_windows(scene.windows) + order], 1)
            mask = torch.cat([mask, scene.window_mask], 1)
        x, mask = self.dropout(x), mask[:, None, None]
        for block in self.encoder:
            x = block(x, mask)
        x = self.encoder_norm(x)
        return x, [block.cross.remember(x, mask) for block in self.decoder]  # type: ignore[union-attr, operator]

    def start(self, scene: Scene, beams: int, max_tokens: int) -> Decoding:
        return Decoding(self, scene, beams, max_tokens)


class Decoding:
    """The decoder, a token at a time, with its key/value cache."""

    def __init__(self, model: LoopCAG, scene: Scene, beams: int, max_tokens: int) -> None:
        self.model, self.length = model, 0
        self.memories = [Memory(*(t.contiguous() for t in m)) for m in model.encode(scene)[1]]
        keys = self.memories[0].keys
        self.positions = sinusoids(max_tokens, model.width, keys.device)
        # Time comes first, so the part in use is one block, and the rest is never touched.
        self.shape = (len(model.decoder), 2, model.heads, keys.shape[-1])
        size = max_tokens * len(keys) * beams * len(model.decoder) * 2 * model.width
        self.cache, self.spare = keys.new_empty(size), keys.new_empty(size)

    def step(self, tokens: Tensor) -> Tensor:
        """Logits (B, K, V) for the token after `tokens` (B, K)."""
        x = self.model.embed_tokens(tokens) + self.positions[self.length]
        self.length, self.rows = self.length + 1, tokens.numel()
        cache = self._view(self.cache, self.rows)
        for layer, (block, memory) in enumerate(
            zip(self.model.decoder, self.memories, strict=True)
        ):
            x, _ = block(x, memory, cache[:, :, layer])
        return self.model.head(self.model.decoder_norm(x))

    def keep(self, images: Tensor | None, rows: Tensor) -> None:
        """Go on with these images (None: all), from these of the last step's B·K rows."""
        if images is not None:
            self.memories = [Memory(*(t[images] for t in memory)) for memory in self.memories]
        kept = self._view(self.spare, len(rows))
        torch.index_select(self._view(self.cache, self.rows), 1, rows, out=kept)
        self.cache, self.spare = self.spare, self.cache

    def _view(self, buffer: Tensor, rows: int) -> Tensor:
        shape = torch.Size((self.length, rows, *self.shape))
        return buffer[: shape.numel()].view(shape)
