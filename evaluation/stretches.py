"""Which stretch of a trace each sentence of a generated caption describes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tracecap.model.explanation import Caption


def stretches(caption: Caption, windows: int) -> np.ndarray:
    """(windows,): each window's sentence, never decreasing; all -1 if no word read the trace.

    Attention is noisy, so the trace is cut where the fewest words fall on the wrong side. Every
    sentence keeps a window, if there are enough.
    """
    votes = [(word.sentence, word.window) for word in caption.words if word.window is not None]
    if not votes:
        return np.full(windows, -1)
    sentence, window = np.array(votes).T
    numbers = np.unique(sentence)
    cuts = [_best_cut(window[sentence < n], window[sentence >= n], windows) for n in numbers[1:]]
    least = np.arange(1, len(numbers))
    slack = np.maximum.accumulate(np.array(cuts, int) - least).clip(
        0, max(0, windows - len(numbers))
    )
    return numbers[np.searchsorted(least + slack, np.arange(windows), side="right")]


def _best_cut(before: np.ndarray, after: np.ndarray, windows: int) -> int:
    """The first window of the later part. Of equally good ones, the middle."""
    cuts = np.arange(windows + 1)[:, None]
    misplaced = (before >= cuts).sum(axis=1) + (after < cuts).sum(axis=1)
    best = np.flatnonzero(misplaced == misplaced.min())
    return int(best[len(best) // 2])
