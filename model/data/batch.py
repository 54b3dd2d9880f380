"""A network's inputs and outputs. The shapes' letters are explained in networks/layers.py."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from tracecap.model.config import DataConfig
from tracecap.model.data.samples import Sample
from tracecap.model.text.vocabulary import END, PAD, START


class Scene(NamedTuple):
    """All that a model may know at test time: the picture and the trace."""

    features: Tensor  # (B, N, feature width) float16
    boxes: Tensor  # (B, N, 4)
    region_mask: Tensor  # (B, N)
    windows: Tensor  # (B, M, 5)
    window_mask: Tensor  # (B, M)

    def rows(self, chosen: Tensor) -> Scene:
        return Scene(*(each[chosen] for each in self))

    def usable_features(self) -> Tensor:
        """In float32, unless autocast is on, which casts float16 by itself."""
        autocast = torch.is_autocast_enabled(self.features.device.type)
        return self.features if autocast else self.features.float()


class Batch(NamedTuple):
    """B captions. Several may share a scene, and then `scene` has fewer than B rows."""

    scene: Scene
    scene_of: Tensor  # (B,)
    tokens: Tensor  # (B, T), ending in the end token
    token_sentence: Tensor  # (B, T), -1 for none
    window_sentence: Tensor  # (B, M), -1 for none
    paired: Tensor  # (B, S), the sentences that have both words and windows
    scores: Tensor  # (B, T, N) float16, each token's target
    guided: Tensor  # (B, T), the content words that have a target
    starts: Tensor  # (B, T), when each token was spoken, in windows; NaN if that is not told
    durations: Tensor  # (B, T), likewise
    weight: Tensor  # (B,), each reference's share of the loss
    advantage: Tensor  # (B,), each sampled caption's share of the policy gradient

    def inputs(self) -> Tensor:
        """The token before each of `tokens`."""
        return pad(self.tokens[:, :-1], (1, 0), value=START)

    def for_each_caption(self, for_each_scene: Tensor) -> Tensor:
        shared = len(for_each_scene) < len(self.scene_of)
        return for_each_scene.index_select(0, self.scene_of) if shared else for_each_scene

    def map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        return Batch(Scene(*map(change, self.scene)), *map(change, self[1:]))  # type: ignore[arg-type]

    def part(self, number: int, parts: int) -> Batch:
        if parts == 1:
            return self
        part = self.map(lambda each: each.tensor_split(parts)[number])
        if len(self.scene.boxes) < len(self.scene_of):
            # Neighbours go on sharing their scene, though finding them waits for the device.
            scenes, scene_of = part.scene_of.unique_consecutive(return_inverse=True)
            return part._replace(scene=self.scene.rows(scenes), scene_of=scene_of)
        return part._replace(scene_of=torch.arange(len(part.tokens), device=part.tokens.device))

    def by_scene(self) -> Batch:
        """With each scene's captions side by side, so that only one of its parts encodes it."""
        order = self.scene_of.argsort(stable=True)
        return Batch(self.scene, *(each[order] for each in self[1:]))  # type: ignore[call-overload]

    def with_features(self, features: Tensor) -> Batch:
        return self._replace(scene=self.scene._replace(features=features))

    def with_samples(
        self, texts: Sequence[np.ndarray], scene_of: Tensor, advantage: Tensor
    ) -> Batch:
        """With more captions, which only the policy gradient learns from."""
        tokens = pad_sequence([*map(torch.from_numpy, texts)], True, PAD).to(scene_of.device)
        longer = max(0, tokens.shape[1] - self.tokens.shape[1])

        def grown(values: Tensor, blank: float, by_token: bool = True) -> Tensor:
            shape = [*values.shape]
            shape[0] += len(texts)
            if values.ndim > 1 and by_token:
                shape[1] += longer
            whole = values.new_full(shape, blank)  # torch 2.6 cannot `pad` a batch without windows
            whole[tuple(map(slice, values.shape))] = values
            return whole

        all_tokens = grown(self.tokens, PAD)
        all_tokens[len(self.tokens) :, : tokens.shape[1]] = tokens
        return Batch(
            self.scene,
            torch.cat([self.scene_of, scene_of]),
            all_tokens,
            grown(self.token_sentence, -1),
            grown(self.window_sentence, -1, by_token=False),
            grown(self.paired, False, by_token=False),
            grown(self.scores, 0),
            grown(self.guided, False),
            grown(self.starts, np.nan),
            grown(self.durations, np.nan),
            grown(self.weight, 0),
            torch.cat([self.advantage, advantage]),
        )


class Outputs(NamedTuple):
    """What a network makes of a batch, and the losses read."""

    logits: Tensor  # (B, T, V); position i predicts token i
    attention: Tensor | None = None  # (B, T, N + M), regions first
    similarity: Tensor | None = None  # (B, S, S), trace segments against sentences
    log_durations: Tensor | None = None  # (B, T), of each token, in windows
    places: Tensor | None = None  # (B, T), where the clock had each token begin
    behind: Tensor | None = None  # (B, T), how far that is before it was spoken; to be made up


def collate(
    samples: Sequence[Sample],
    boxes: Sequence[np.ndarray],
    weights: np.ndarray,
    content: np.ndarray,
    limits: DataConfig,
    scene_of: Sequence[int] | None = None,
) -> Batch:
    """All but the features, which are large and are read straight into place later.

    content: (V,), true for the words that targets apply to. `boxes` has an entry for each scene,
    and `scene_of` says which is each sample's, if they are not one each.
    """
    scene_of = range(len(samples)) if scene_of is None else scene_of
    texts = [sample.tokens[: limits.max_tokens - 1] for sample in samples]
    traces = [sample.windows[: limits.max_windows] for sample in samples]
    size, length, regions = len(samples), max(map(len, texts)) + 1, max(map(len, boxes))
    tokens = np.full((size, length), PAD)
    token_sentence = np.full((size, length), -1)
    window_sentence = np.full((size, max(map(len, traces))), -1)
    times = np.full((2, size, length), np.nan, np.float32)
    scores = np.zeros((size, length, regions), np.float16)
    scores[..., 0] = np.nan  # until a word turns out to have a target
    for row, (sample, text, trace) in enumerate(zip(samples, texts, traces, strict=True)):
        end = len(text)
        tokens[row, :end], tokens[row, end] = text, END
        token_sentence[row, :end] = sample.utterance_sentence[sample.token_utterance[:end]]
        window_sentence[row, : len(trace)] = sample.window_sentence[: len(trace)]
        if sample.scores is not None:
            scores[row, :end, : sample.scores.shape[1]] = sample.token_scores()[:end]
        if sample.token_time is not None and end:
            times[:, row, :end] = sample.token_time[:end].T
            times[0, row, end] = sample.token_time[end - 1].sum()
    sentences = np.arange(max(1, token_sentence.max() + 1))[:, None, None]
    paired = ((token_sentence == sentences).any(-1) & (window_sentence == sentences).any(-1)).T
    without_target = np.isnan(scores[..., 0])
    scores[without_target] = 0
    guided = content[tokens] & ~without_target
    trace_of = dict(zip(scene_of, traces, strict=True))
    scene = (np.empty(0, np.float16), *_padded(boxes), *_padded([*trace_of.values()]))
    words = (np.array(scene_of), tokens, token_sentence, window_sentence, paired, scores, guided)
    rest = (*words, *times, weights.astype("f4"), np.zeros(size, "f4"))
    return Batch(Scene(*map(torch.from_numpy, scene)), *map(torch.from_numpy, rest))


def _padded(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Arrays of (n, columns) as one of (B, longest, columns), and its mask."""
    lengths = np.array([len(array) for array in arrays])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros((*mask.shape, arrays[0].shape[1]), np.float32)
    padded[mask] = np.concatenate(arrays)
    return padded, mask
