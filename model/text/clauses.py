"""Shortening a sentence to the part that can be trusted. The word lists are model-labelled."""

from __future__ import annotations

import re

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.text.claims import DANGLING, finished

_PREAMBLE = re.compile(
    r"an? (?:[\w-]+ ,? ?){0,5}?(?:photo|photograph|picture|image|view|shot|close up|close-up) "
    r"(?:of|shows|showing|captures|depicts|depicting|features|featuring) (?=\w)"
)
_ASIDES = frozenset("while as that which where because but including possibly".split())  # noqa: SIM905


def whole_phrases(words: list[str]) -> list[str]:
    """Of a sentence that was cut off: without its last phrase, which may be half of one."""
    starts = [place for place, word in enumerate(words) if word in DANGLING]
    shorter = finished(words[: starts[-1]]) if starts else []
    return shorter or words


def first_clause(words: list[str], concept: str | None = None) -> list[str]:
    """What a sentence says of its subject. The further it goes on, the more of it is invented.

    A mention of the class `concept` is never cut away.
    """
    if preamble := _PREAMBLE.match(text := " ".join(words)):
        words = text[preamble.end() :].split()
    lexicon = Lexicon.coco()
    stops = [m.stop for m in lexicon.mentions(words) if lexicon.classes[m.concept] == concept]
    for place in range(max([2, *stops[:1]]), len(words)):
        another = words[place] in ("and", ",") and words[place + 1 : place + 2] in (["a"], ["an"])
        if another or words[place] in _ASIDES:
            return finished(words[:place])
    return words
