"""Sentences about boxes, joined into one description. Where each thing is comes from its box."""

import re
from collections.abc import Sequence

from tracecap.model.caption import Box, area, shared_area

UNCLEAR = ["something", "unclear"]
"""Said when the model has nothing to say but names and numbers."""

_PLACES = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)
_VOWEL = re.compile(r"[aei]|o(?!ne)|u(?!ni|s[eau]|t[ei]|ri|k)|hour")
_PAIRS = ("skis", "skiis", "scissors", "shears")
_NO_VOWEL = re.compile(r"[^aeiouhx]")


def sentence(words: Sequence[str], box: Box, earlier: Sequence[Box]) -> list[str]:
    """With its full stop. Each but the first begins by saying where to look."""
    words = words or UNCLEAR
    mended = " ".join(map(_article, words, [*words[1:], ""])).split()
    return [*(_opening(box, earlier[-1]) if earlier else ()), *mended, "."]


def _opening(box: Box, previous: Box) -> list[str]:
    if shared_area(box, previous) > 0.9 * area(box) > 0 and area(box) < area(previous) / 2:
        return ["more", "closely", ","]
    return [*("nearby" if _place(box) == _place(previous) else _place(box)).split(), ","]


def _place(box: Box) -> str:
    column, row = (min(2, int(1.5 * (box[axis] + box[axis + 2]))) for axis in (0, 1))
    return _PLACES[row][column]


def _article(word: str, following: str) -> str:
    """The answer is made to begin with "A", whatever follows, and counts are taken out."""
    if word == "a" and following in _PAIRS:
        return "a pair of"
    if word == "a" and _VOWEL.match(following):
        return "an"
    return "a" if word == "an" and _NO_VOWEL.match(following) else word
