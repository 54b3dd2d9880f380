"""Measures of control and grounding, which the LoopCAG paper only illustrates."""

import torch
from torch import Tensor

from tracecap.model.data.batch import Batch
from tracecap.model.text.vocabulary import is_content
from tracecap.model.text.word_order import in_order
from tracecap.store.tokens import tokenize

POINTED_AT = 0.5
"""A region was pointed at if it holds at least this share of a word's trace points."""


def order_following(caption: str, reference: str) -> float:
    """The reference was spoken while the trace was drawn, so its order is the trace's."""
    return in_order(_content_words(caption), _content_words(reference))


def grounding(attention: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """The share of content words whose most-attended region was pointed at, and its chance level.

    attention: (B, T, N + M), teacher-forced on the reference, as only its words have trace points.
    Words during which no region was pointed at are left out. Both are (B,), NaN without words.
    """
    valid = batch.for_each_caption(batch.scene.region_mask)
    pointed = batch.scores >= POINTED_AT
    counted = batch.guided & pointed.any(-1)
    hit = pointed.gather(-1, attention[..., : valid.shape[1]].argmax(-1, keepdim=True))[..., 0]
    by_chance = pointed.sum(-1) / valid.sum(-1, keepdim=True)
    measured, chance = (torch.stack([hit, by_chance]) * counted).sum(-1) / counted.sum(-1)
    return measured, chance


def _content_words(text: str) -> list[str]:
    return list(filter(is_content, tokenize(text)))
