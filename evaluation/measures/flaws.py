"""Two faults that a reader sees at once and the standard metrics hardly punish."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

import numpy as np

from tracecap.evaluation.measures.measure import FLAWS, Measure
from tracecap.model.text.vocabulary import UNFINISHED
from tracecap.store.sentences import STOPS, sentence_numbers
from tracecap.store.tokens import tokenize

_RUN = 4  # words


def is_fragment(caption: str, limit: int | None = None) -> bool:
    """Whether it ends on a function word, or stops unfinished at a comma or at `limit` tokens."""
    tokens = tokenize(caption)
    words = [token for token in tokens if token[0].isalnum()]
    if not words or words[-1] in UNFINISHED:
        return True
    at_limit = limit is not None and len(tokens) >= limit and tokens[-1] not in STOPS
    return at_limit or next(t for t in reversed(tokens) if t not in STOPS) in UNFINISHED


def repeats(caption: str) -> bool:
    """Whether a sentence occurs twice, or a run of four words within sentences does."""
    tokens = tokenize(caption)
    parts = groupby(zip(sentence_numbers(tokens), tokens, strict=True), lambda pair: pair[0])
    sentences = [tuple(t for _, t in part if t[0].isalnum()) for _, part in parts]
    runs = [
        words[start : start + _RUN]
        for words in filter(None, sentences)
        for start in range(max(1, len(words) - _RUN + 1))
    ]
    return len(set(runs)) < len(runs)


def flaws(
    captions: Sequence[str], references: Sequence[Sequence[str]], limit: int
) -> dict[str, Measure]:
    """`limit` is the number of tokens at which the search stops a caption."""
    shares = (
        [is_fragment(caption, limit) for caption in captions],
        [repeats(caption) for caption in captions],
        [fmean(map(is_fragment, texts)) for texts in references],
        [fmean(map(repeats, texts)) for texts in references],
    )
    return dict(zip(FLAWS, map(Measure, 100 * np.array(shares, float)), strict=True))
