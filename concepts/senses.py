"""English uses of a listed word that name no object. They apply to any word list.

The paper asks a parser which words are nouns. That would keep "baby" in "a baby elephant", and it
needs Java, so these rules read the neighbouring words. Their short lists are model-labelled.
"""

from collections.abc import Sequence, Set

REACH = 4
"""How many words after a mention the rules look for another."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COLOURS = _words("black white grey gray silver gold red yellow green blue purple pink brown tan")
_BEFORE_A_COLOUR = _words("in is are all wearing wears painted dressed")
_PARTS = _words("slice slices wedge wedges piece pieces half halves segment segments peel peels")
_AFTER_A_NOUN = _words(
    """
    a an the and or but on in at of with by to for from into onto inside under over near next beside
    behind between atop against that which is are was has sits sit rests lies lays hangs sitting
    resting lying laying hanging growing being cut sliced peeled placed
    """
)
_ENGLISH = _words("the and with of is are to at its his her their some two this there")
_MAYBE_ENGLISH = _words("a an in on")
_ROLES = _words(
    "baby adult mother mom father parent child infant male female passenger tourist family couple"
)
_LIKENESS = _words("shaped themed print")
_LINKS = _words("and or , / &")


def names_object(words: Sequence[str], start: int, stop: int, starts: Set[int]) -> bool:
    """Whether `words[start:stop]` is meant as a thing. Other classes begin at `starts`."""
    if _at(words, stop) in _LIKENESS:
        return False
    if stop - start > 1:
        return True
    if words[start] == "orange":  # a French and a German word too
        return not (_is_colour(words, start) if _is_english(words) else stop in starts)
    return not (words[start] in _ROLES and _describes_next(words, start, starts))


def may_be_noun(words: Sequence[str], at: int) -> bool:
    """Not "riding" or "parked", but "a building" and "sled"."""
    if len(words[at]) <= 4 or not words[at].endswith(("ing", "ed")) or not _is_english(words):
        return True
    return _at(words, at - 1) in ("a", "an", "the") and _ends_phrase(words, at)


def _ends_phrase(words: Sequence[str], at: int) -> bool:
    after = _at(words, at + 1)
    return not after.isalpha() or after in _AFTER_A_NOUN


def _is_colour(words: Sequence[str], at: int) -> bool:
    before, after = _at(words, at - 1), _at(words, at + 1)
    if after in _PARTS:
        return False
    if not _ends_phrase(words, at):
        return True
    beside = (_past_links(words, at, -1), _past_links(words, at, 1))
    return before in _BEFORE_A_COLOUR or any(_at(words, other) in _COLOURS for other in beside)


def _describes_next(words: Sequence[str], at: int, starts: Set[int]) -> bool:
    """As in "a baby elephant", and in "a mother and her baby elephant"."""
    if at + 1 in starts:
        return True
    ahead = at + 2 + (_at(words, at + 2) in ("a", "her", "its"))
    return _at(words, at + 1) == "and" and _at(words, ahead) in _ROLES and ahead + 1 in starts


def _is_english(words: Sequence[str]) -> bool:
    hints = len(_MAYBE_ENGLISH.intersection(words)) + (words[0] in ("a", "an"))
    return hints > 1 or not _ENGLISH.isdisjoint(words)


def _past_links(words: Sequence[str], at: int, step: int) -> int:
    at += step
    while _at(words, at) in _LINKS:
        at += step
    return at


def _at(words: Sequence[str], at: int) -> str:
    return words[at] if 0 <= at < len(words) else ""
