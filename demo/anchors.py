"""Where on the trace each word belongs, which is how the figure colours the trace by sentence.

Guidance trains a word's attention to regions, and nothing trains its attention to windows, which
in this small model lands anywhere. So a word is placed where the trace crosses its region.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tracecap.model.explanation import Caption, Word


def anchored(caption: Caption, windows: np.ndarray) -> Caption:
    """The caption, with each word's `window` found from its `box`. windows: (M, 5)."""
    centres = (windows[:, :2] + windows[:, 2:4]) / 2
    return Caption([replace(word, window=_anchor(word, centres)) for word in caption.words])


def _anchor(word: Word, centres: np.ndarray) -> int | None:
    inside = np.flatnonzero(((word.box[:2] < centres) & (centres < word.box[2:])).all(axis=1))
    return int(inside[len(inside) // 2]) if word.is_content and len(inside) else None
