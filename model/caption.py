"""A caption, and where each of its words looked."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tracecap.model.text.vocabulary import detokenize, is_content, spellings

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2, as shares of the upright picture's width and height."""


def area(boxes: ArrayLike) -> np.ndarray:
    """(...,), of boxes (..., 4)."""
    corners = np.asarray(boxes)
    return (corners[..., 2:] - corners[..., :2]).clip(min=0).prod(-1)


def shared_area(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """What boxes (..., 4) have in common. The two are broadcast against each other."""
    return area(np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], -1))


@dataclass(frozen=True)
class Stretch:
    """The part of a trace that a sentence is about."""

    start: float | None
    """In seconds, on the trace's own clock. None for a box that was given."""
    end: float | None
    box: Box


@dataclass(frozen=True)
class Word:
    """One token of a caption: a lower-case word or a punctuation mark."""

    text: str
    sentence: int
    region: int
    """The region that it attended to most, as a row of `Caption.boxes`."""
    box: Box
    """That region's box."""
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
    stretches: list[Stretch | None] = field(default_factory=list, repr=False, compare=False)
    """One for each sentence. None where it is about the whole picture."""
    point_sentences: np.ndarray | None = field(default=None, repr=False, compare=False)
    """(points,), in order of time: the sentence about each point of the trace, or -1 for travel.

    None where the model reads windows and not points.
    """

    @property
    def text(self) -> str:
        return "".join(self.spellings)

    @property
    def spellings(self) -> list[str]:
        """Each word as it stands in `text`, with its capital and the space before it."""
        return spellings([word.text for word in self.words])

    @property
    def sentences(self) -> list[str]:
        grouped = groupby(self.words, lambda word: word.sentence)
        return [detokenize(word.text for word in words) for _, words in grouped]

    def to_json(self) -> dict[str, Any]:
        return {
            "caption": self.text,
            "sentences": self.sentences,
            "words": [dict(vars(word)) for word in self.words],
            "stretches": [each and vars(each) | {"box": list(each.box)} for each in self.stretches],
        }
