"""A batch's sentences as one sequence of tokens, without padding or a picture read twice.

Each sentence answers a prompt about a view: a whole picture, or the box that its trace was in. The
sentences about one view follow one copy of its prompt, and a mask hides them from each other.

G views of one kind, n tokens in the longest of them, L tokens in all, H heads, V tokens of a view.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tracecap.model.caption import Box
from tracecap.model.data.batch import Batch

_STRAY = 0.15  # of a sentence's windows, on each side: the way there from the last sentence
_LEAST_SIDE = 0.12


class Answer(NamedTuple):
    caption: int
    sentence: int
    places: np.ndarray
    """Of its tokens in the caption."""


class View(NamedTuple):
    scene: int
    box: Box | None
    """None for the whole picture."""
    answers: list[Answer]


def views_of(batch: Batch, reads_trace: bool) -> list[View]:
    """Whole pictures first. There is always one, so that every weight gets a gradient."""
    needed = batch.scene_of, batch.token_sentence, batch.window_sentence, batch.scene.windows
    scene_of, token_sentence, window_sentence, windows = (each.cpu().numpy() for each in needed)
    answers: dict[tuple[int, Box | None], list[Answer]] = defaultdict(list)
    for caption, (scene, sentences) in enumerate(
        zip(scene_of.tolist(), token_sentence, strict=True)
    ):
        for sentence in np.unique(sentences[sentences >= 0]).tolist():
            own = windows[scene][window_sentence[caption] == sentence]
            box = pointed_at(own) if reads_trace and len(own) else None
            places = np.flatnonzero(sentences == sentence)
            answers[scene, box].append(Answer(caption, sentence, places))
    views = [View(*key, each) for key, each in answers.items()] or [View(0, None, [])]
    return sorted(views, key=lambda view: view.box is not None)


def pointed_at(windows: np.ndarray) -> Box:
    """The box that holds most of a sentence's windows, (M, 5)."""
    low = np.quantile(windows[:, :2], _STRAY, axis=0, method="lower")
    high = np.quantile(windows[:, 2:4], 1 - _STRAY, axis=0, method="higher")
    sides = np.maximum(high - low, _LEAST_SIDE)
    low = ((low + high - sides) / 2).clip(0, 1 - sides)
    return tuple(np.concatenate([low, low + sides]).tolist())


@dataclass
class Block:
    """The views of one kind. Only attention sees them padded to one length."""

    tokens: Tensor
    """(G, n), as places in the sequence."""
    mask: Tensor
    """(G, 1, n, n)."""
    real: Tensor
    """The places among the G·n that are no padding."""
    picture: slice
    """Where a view's own tokens are."""
    attention: list[Tensor] = field(default_factory=list)
    """(G, H, n, V) for each layer that is watched."""

    @classmethod
    def of(cls, owners: list[Tensor], start: int, picture: slice) -> "Block":
        """`owners` has each token's answer, counted from 1 in each view. The prompt's is 0."""
        owner = pad_sequence(owners, True, -1)
        real, places = owner >= 0, torch.arange(owner.shape[1], device=owner.device)
        tokens = start + real.flatten().cumsum(0).view_as(owner) - 1
        shared = (owner[:, None] == 0) | (owner[:, None] == owner[:, :, None])
        mask = shared & (places <= places[:, None])
        return cls(tokens, mask[:, None], real.flatten().nonzero()[:, 0], picture)

    def unpadded(self, values: Tensor) -> Tensor:
        """(G, n, ...) to (tokens, ...)."""
        return values.flatten(0, 1).index_select(0, self.real)


def packed_attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, **given: Any
) -> tuple[Tensor, None]:
    """transformers' attention function, from (1, heads, L, size) to (1, L, H, size).

    The outputs come from the fused kernel. The weights are computed again, for the losses alone.
    """
    mixed, sharing = [], query.shape[1] // key.shape[1]
    flat = [each[0].transpose(0, 1) for each in (query, key, value)]
    for block in given["blocks"]:
        q, k, v = (
            each.index_select(0, block.tokens.flatten()).unflatten(0, block.tokens.shape)
            for each in flat
        )
        q, k, v = (each.transpose(1, 2) for each in (q, k, v))
        k, v = (each.repeat_interleave(sharing, 1) for each in (k, v))
        outputs = F.scaled_dot_product_attention(q, k, v, block.mask, scale=given["scaling"])
        mixed.append(block.unpadded(outputs.transpose(1, 2)))
        if layer.layer_idx in given["watched"]:
            logits = (q @ k.mT * given["scaling"]).masked_fill(~block.mask, -torch.inf)
            block.attention.append(logits.softmax(-1, dtype=torch.float32)[..., block.picture])
    return torch.cat(mixed)[None], None
