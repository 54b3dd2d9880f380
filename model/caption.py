"""A caption, and where each of its words looked."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from tracecap.model.vocabulary import detokenize, is_content


@dataclass(frozen=True)
class Word:
    """One token of a caption: a lower-case word or a punctuation mark."""

    text: str
    sentence: int
    region: int
    """The region that it attended to most, as a row of `Caption.boxes`."""
    box: tuple[float, float, float, float]
    """That region's x1, y1, x2, y2, as shares of the upright picture's width and height."""
    window: int | None
    """The window of the trace at which it belongs, or None without a trace."""

    @property
    def is_content(self) -> bool:
        """Not a function word or a punctuation mark."""
        return is_content(self.text)


@dataclass(frozen=True)
class Caption:
    words: list[Word]
    boxes: np.ndarray = field(repr=False, compare=False)
    """(regions, 4): every region of the picture."""
    attention: np.ndarray = field(repr=False, compare=False)
    """(words, regions): each word's attention. A row sums to 1."""

    @property
    def text(self) -> str:
        return detokenize(word.text for word in self.words)

    @property
    def sentences(self) -> list[str]:
        grouped = groupby(self.words, lambda word: word.sentence)
        return [detokenize(word.text for word in words) for _, words in grouped]

    def to_json(self) -> dict[str, Any]:
        words = [dict(vars(word)) for word in self.words]
        return {"caption": self.text, "sentences": self.sentences, "words": words}
