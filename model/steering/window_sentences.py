"""Which stretch of a trace each sentence of a generated caption describes."""

import numpy as np

from tracecap.model.caption import Caption


def stretches(caption: Caption, windows: int) -> np.ndarray:
    """(windows,): the sentence of the word nearest to each window; -1 if no word has a place."""
    placed = [(word.sentence, word.window) for word in caption.words if word.window is not None]
    if not placed:
        return np.full(windows, -1)
    sentence, window = np.array(placed).T
    return sentence[np.abs(np.arange(windows)[:, None] - window).argmin(axis=1)]
