"""Shortening a sentence to the part that can be trusted. The word lists are model-labelled."""

import re
from collections.abc import Set

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.text.claims import DANGLING, DETERMINERS, finished

_PREAMBLE = re.compile(
    r"an? (?:[\w-]+ ,? ?){0,5}?(?:photo|photograph|picture|image|view|shot|close up|close-up) "
    r"(?:of|shows|showing|captures|depicts|depicting|features|featuring) (?=\w)"
)
_LINKS = frozenset(", and with on in at near beside behind over under by".split())  # noqa: SIM905
_ASIDES = frozenset("while as that which where because but including possibly".split())  # noqa: SIM905


def first_clause(
    words: list[str], concept: str | None = None, inside: Set[str] | None = None
) -> list[str]:
    """What a sentence says of its subject. The further it goes on, the more of it is invented.

    A mention of the class `concept` is never cut away. A phrase that brings in one of COCO's
    classes is, unless that is among those `inside` the box (None: they are not known).
    """
    if preamble := _PREAMBLE.match(text := " ".join(words)):
        words = text[preamble.end() :].split()
    lexicon = Lexicon.coco().without_stand_ins()
    named = [(each, lexicon.classes[each.concept]) for each in lexicon.mentions(words)]
    first = next((each.stop for each, name in named if name == concept), 2)
    absent = [each.start for each, name in named if inside is not None and name not in inside]
    for place in range(first, len(words)):
        following = words[place + 1 : place + 2]
        another = words[place] in ("and", ",", "is") and following in (["a"], ["an"])
        another |= words[place] == "," and any(each.stop == place for each, _ in named)
        if another or words[place] in _ASIDES or any(_leads_to(words, place, at) for at in absent):
            return finished(words[:place])
    return words


def _leads_to(words: list[str], place: int, noun: int) -> bool:
    """As "with" does in "with a small dog"."""
    between = set(words[place + 1 : noun]) - DETERMINERS
    return words[place] in _LINKS and place < noun <= place + 4 and DANGLING.isdisjoint(between)
