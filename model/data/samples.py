"""One narrative as the model sees it, and the reordering of its sentences."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    """U is the number of utterances; the other letters are explained in layers.py."""

    tokens: np.ndarray  # (T,), without the end token
    token_utterance: np.ndarray  # (T,)
    utterance_sentence: np.ndarray  # (U,)
    windows: np.ndarray  # (M, 5)
    window_sentence: np.ndarray  # (M,)
    scores: np.ndarray | None
    """float16. From a trace, (U, N), NaN for an utterance without points. From Grad-CAM, a row
    for each class that is mentioned, scaled to a peak of 1."""
    token_target: np.ndarray | None = None
    """(T,): each token's row of `scores`, or -1. None if that is its utterance's."""
    token_time: np.ndarray | None = None
    """(T, 2): when each token began, and how long it was until the next, in windows."""

    @property
    def sentences(self) -> int:
        return int(self.utterance_sentence.max(initial=-1)) + 1

    def token_scores(self) -> np.ndarray:
        """(T, N): each token's target, NaN if it has none."""
        assert self.scores is not None
        if self.token_target is None:
            return self.scores[self.token_utterance]
        return np.where(self.token_target[:, None] < 0, np.nan, self.scores[self.token_target])

    def reordered(self, position: np.ndarray) -> Sample:
        """Sentence s moves to `position[s]`, and takes its windows with it.

        A window of no sentence travels with the sentence before it, or else with the first.
        """
        if self.sentences < 2:
            return self
        token_place = position[self.utterance_sentence[self.token_utterance]]
        owned = self.window_sentence >= 0
        last_owned = np.maximum.accumulate(np.where(owned, np.arange(len(owned)), 0))
        window_place = position[self.window_sentence[last_owned].clip(0)]
        tokens, windows = token_place.argsort(kind="stable"), window_place.argsort(kind="stable")
        time = self.token_time
        if time is not None:
            lengths = np.bincount(window_place, minlength=len(position))  # in the new order
            moved = lengths.cumsum() - lengths[position].cumsum()[position.argsort()]
            time = (time + np.outer(moved[token_place], [1, 0]))[tokens]
        return self._replace(
            tokens=self.tokens[tokens],
            token_utterance=self.token_utterance[tokens],
            utterance_sentence=position[self.utterance_sentence],
            windows=self.windows[windows],
            window_sentence=np.where(owned, position[self.window_sentence], -1)[windows],
            token_target=None if self.token_target is None else self.token_target[tokens],
            token_time=time,
        )

    def reversed(self) -> Sample:
        return self.reordered(np.arange(self.sentences)[::-1])

    def without_trace(self) -> Sample:
        return self._replace(
            windows=self.windows[:0], window_sentence=self.window_sentence[:0], token_time=None
        )
