"""Which sentence's colour each point of a drawing has."""

from __future__ import annotations

import numpy as np

_SLIVER = 2  # windows


def point_sentences(strokes: list[np.ndarray], stretches: np.ndarray) -> list[list[int]]:
    """`strokes` hold each point's window, and `stretches` each window's sentence.

    Windows take no notice of where a stroke ends, so a sentence often spills a little into the
    stroke beside its own. Such a sliver takes the colour of the rest of its stroke.
    """
    sentences = [stretches[windows] for windows in strokes]
    most = np.zeros(stretches.max() + 1 or 1, int)  # points that a sentence has in one stroke
    for stroke in sentences:
        present, counts = np.unique(stroke, return_counts=True)
        most[present] = np.maximum(most[present], counts)
    return [_tidied(*pair, most).tolist() for pair in zip(sentences, strokes, strict=True)]


def _tidied(sentences: np.ndarray, windows: np.ndarray, most: np.ndarray) -> np.ndarray:
    present, counts = np.unique(sentences, return_counts=True)
    kept = [
        sentence
        for sentence, count in zip(present, counts, strict=True)
        if count in (counts.max(), most[sentence])
        or np.ptp(windows[sentences == sentence]) >= _SLIVER
    ]
    return sentences.clip(kept[0], kept[-1])  # sentences follow one another along a stroke
