"""What the search may not write next, and what it should rather not."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tracecap.model.config import DecodeConfig
from tracecap.model.text.vocabulary import END, PAD, START, UNFINISHED, UNKNOWN, Vocabulary
from tracecap.store.sentences import STOPS

_PHRASE = 4  # tokens
_NEVER = 1e9  # finite, so that such a token can still be chosen if nothing else is left


class TokenKinds(NamedTuple):
    """Each is (V,), true for the tokens of its kind."""

    content: Tensor
    unfinished: Tensor
    full_stop: Tensor

    @classmethod
    def of(cls, vocabulary: Vocabulary, device: torch.device) -> TokenKinds:
        listed = ([token in kind for token in vocabulary.tokens] for kind in (UNFINISHED, STOPS))
        return cls(*torch.from_numpy(np.array([vocabulary.content, *listed])).to(device))


def constrain(
    log_probs: Tensor, history: Tensor, config: DecodeConfig, kinds: TokenKinds | None, last: bool
) -> None:
    """Lower `log_probs` (B, K, V) in place, given `history` (B, K, t). One token always remains."""
    if config.phrase_penalty:
        repeats = _completing(history, _PHRASE)
        log_probs.scatter_(-1, repeats, log_probs.gather(-1, repeats) - config.phrase_penalty)
    if kinds and config.word_penalty:
        log_probs.scatter_add_(-1, history, -config.word_penalty * kinds.content[history])
    if kinds and config.whole_sentences and not last:
        _finish_sentences(log_probs, history, kinds)
    end = log_probs[..., END].clone()
    if config.no_repeat_ngram:
        log_probs.scatter_(-1, _completing(history, config.no_repeat_ngram), -math.inf)
    for never in (PAD, START, UNKNOWN):
        log_probs[..., never] = -math.inf
    if last:
        log_probs.fill_(-math.inf)
    log_probs[..., END] = end if last or history.shape[-1] > config.min_tokens else end - _NEVER


def _completing(history: Tensor, n: int) -> Tensor:
    """(B, K, any): the tokens that would repeat an n-gram, among padding."""
    written = history.shape[-1] - 1
    if written < n:
        return history[..., :0]
    grams = history[..., 1:].unfold(-1, n, 1)  # (B, K, written - n + 1, n)
    repeats = (grams[..., :-1] == history[..., None, written - n + 2 :]).all(-1)
    return grams[..., -1].where(repeats, PAD)


def _finish_sentences(log_probs: Tensor, history: Tensor, kinds: TokenKinds) -> None:
    """A sentence may end once it has a content word, unless its last word calls for another."""
    stops = kinds.full_stop[history].cumsum(-1)
    has_content = (kinds.content[history] & (stops == stops[..., -1:])).any(-1)
    open_ended = ~has_content | kinds.unfinished[history[..., -1]]
    log_probs -= _NEVER * (open_ended[..., None] & kinds.full_stop)
    log_probs[..., END] -= _NEVER * (open_ended & ~kinds.full_stop[history[..., -1]])
