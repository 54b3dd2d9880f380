"""Samples padded into tensors. The shapes' letters are explained in layers.py."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tracecap.model.config import DataConfig
from tracecap.model.samples import Sample
from tracecap.model.vocabulary import END, PAD


class Scene(NamedTuple):
    """All that a model may know at test time: the picture and the trace."""

    features: Tensor  # (B, N, feature width) float16
    boxes: Tensor  # (B, N, 4)
    region_mask: Tensor  # (B, N)
    windows: Tensor  # (B, M, 5)
    window_mask: Tensor  # (B, M)


class Batch(NamedTuple):
    scene: Scene
    tokens: Tensor  # (B, T), ending in the end token
    token_sentence: Tensor  # (B, T), -1 for none
    window_sentence: Tensor  # (B, M), -1 for none
    paired: Tensor  # (B, S), the sentences that have both words and windows
    scores: Tensor  # (B, T, N) float16, eq. 4 for each token
    guided: Tensor  # (B, T), the content words that were spoken while the pointer moved
    weight: Tensor  # (B,), each narrative's share of the loss

    def map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        return Batch(Scene(*map(change, self.scene)), *map(change, self[1:]))  # type: ignore[arg-type]

    def with_features(self, features: Tensor) -> Batch:
        return self._replace(scene=self.scene._replace(features=features))


def collate(
    samples: Sequence[Sample],
    boxes: Sequence[np.ndarray],
    weights: np.ndarray,
    content: np.ndarray,
    limits: DataConfig,
) -> Batch:
    """All but the features, which are large and are read straight into place later.

    content: (V,), true for the words that guidance applies to.
    """
    texts = [sample.tokens[: limits.max_tokens - 1] for sample in samples]
    traces = [sample.windows[: limits.max_windows] for sample in samples]
    size, length, regions = len(samples), max(map(len, texts)) + 1, max(map(len, boxes))
    tokens = np.full((size, length), PAD)
    token_sentence = np.full((size, length), -1)
    window_sentence = np.full((size, max(map(len, traces))), -1)
    scores = np.zeros((size, length, regions), np.float16)
    scores[..., 0] = np.nan  # until a word turns out to have a target
    for row, (sample, text, trace) in enumerate(zip(samples, texts, traces, strict=True)):
        utterances = sample.token_utterance[: len(text)]
        tokens[row, : len(text)], tokens[row, len(text)] = text, END
        token_sentence[row, : len(text)] = sample.utterance_sentence[utterances]
        window_sentence[row, : len(trace)] = sample.window_sentence[: len(trace)]
        if sample.scores is not None:
            scores[row, : len(text), : sample.scores.shape[1]] = sample.scores[utterances]
    sentences = np.arange(max(1, token_sentence.max() + 1))[:, None, None]
    paired = ((token_sentence == sentences).any(-1) & (window_sentence == sentences).any(-1)).T
    without_target = np.isnan(scores[..., 0])
    scores[without_target] = 0
    guided = content[tokens] & ~without_target
    scene = (np.empty(0, np.float16), *_padded(boxes), *_padded(traces))
    rest = (tokens, token_sentence, window_sentence, paired, scores, guided, weights.astype("f4"))
    return Batch(Scene(*map(torch.from_numpy, scene)), *map(torch.from_numpy, rest))


def _padded(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Arrays of (n, columns) as one of (B, longest, columns), and its mask."""
    lengths = np.array([len(array) for array in arrays])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros((*mask.shape, arrays[0].shape[1]), np.float32)
    padded[mask] = np.concatenate(arrays)
    return padded, mask
