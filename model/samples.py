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
    scores: np.ndarray | None  # (U, N) float16, NaN for an utterance without points

    @property
    def sentences(self) -> int:
        return int(self.utterance_sentence.max(initial=-1)) + 1

    def reordered(self, position: np.ndarray) -> Sample:
        """Sentence s moves to `position[s]`, and takes its windows with it.

        A window of no sentence travels with the sentence before it, or else with the first.
        """
        if self.sentences < 2:
            return self
        tokens = position[self.utterance_sentence[self.token_utterance]].argsort(kind="stable")
        owned = self.window_sentence >= 0
        last_owned = np.maximum.accumulate(np.where(owned, np.arange(len(owned)), 0))
        windows = position[self.window_sentence[last_owned].clip(0)].argsort(kind="stable")
        return self._replace(
            tokens=self.tokens[tokens],
            token_utterance=self.token_utterance[tokens],
            utterance_sentence=position[self.utterance_sentence],
            windows=self.windows[windows],
            window_sentence=np.where(owned, position[self.window_sentence], -1)[windows],
        )

    def reversed(self) -> Sample:
        return self.reordered(np.arange(self.sentences)[::-1])
