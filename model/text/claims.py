"""What a sentence may not assert: the text on signs, numbers, years and names.

A small model invents these, and nothing in its output tells an invention from a reading. The word
lists are model-labelled, and English.
"""

from __future__ import annotations

import regex

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.vocabulary import UNFINISHED


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COUNTS = _words(
    """
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    """
)
_OTHER_NUMBERS = _words(
    """
    zero hundred hundreds thousand thousands million dozen twenties thirties forties fifties sixties
    seventies eighties nineties nineteenth twentieth century circa dated o'clock
    """
)
_QUOTING = _words(
    """
    says say saying said states stating spells spelling spelled named called titled entitled labeled
    labelled captioned inscribed word words name number slogan phrase indicating indicates
    announcing announces proclaiming
    """
)
_READING = _words("read reads reading")
_READERS = _words("is are sits sit stands while and people men women children glasses")
_TELLING = _words("for advertising advertises")
_SIGNS = _words("sign signs banner poster billboard advertisement ad logo label plaque placard")
DANGLING = UNFINISHED | _words(
    """
    above across along around behind below by featuring has holding including inside like over
    showing shows displaying displays through wearing without such also called
    """
)
_TOKEN = regex.compile(r"[\p{L}\p{N}]+(?:['’-][\p{L}\p{N}]+)*|\S")
_PLAIN = regex.compile(r"[a-z]+(?:['-][a-z]+)*|,")
_CAPITALISED = _words("tv t-shirt t-shirts")  # though they are no names

ASSERTING = regex.compile(r"[\p{Lu}\p{N}]")
"""In a token that a decoder should avoid. It then finds a common noun for the thing."""


def plain_words(text: str) -> list[str]:
    """The first sentence of `text` in lower case, cut before the first thing that it asserts."""
    tokens = _TOKEN.findall(text.strip().partition("\n")[0].replace("’", "'"))
    kept: list[str] = []
    for place, token in enumerate(tokens):
        word, following = token.lower(), "".join(tokens[place + 1 : place + 2])
        if word in _COUNTS and _PLAIN.fullmatch(following) and following not in DANGLING:
            continue  # "with two dogs" holds without its count
        is_name = token != word and place > 0 and not _is_common(word)
        if is_name or not _PLAIN.fullmatch(word) or _asserts(word, kept):
            break
        kept.append(word)
    return finished(kept)


def finished(words: list[str]) -> list[str]:
    """Without the words at its end that call for another."""
    while words and words[-1] in DANGLING:
        words = words[:-1]
    return words


def _is_common(word: str) -> bool:
    return word in _CAPITALISED or bool(Lexicon.coco().mentions([word], literal=True))


def _asserts(word: str, before: list[str]) -> bool:
    if word in _QUOTING or not (_COUNTS | _OTHER_NUMBERS).isdisjoint(word.split("-")):
        return True
    if word in _READING:  # a person may read a book, but a sign may not read anything
        return not ((before[-1:] and before[-1] in _READERS) or _names_person(before[-1:]))
    return word in _TELLING and not _SIGNS.isdisjoint(before[-3:])


def _names_person(words: list[str]) -> bool:
    lexicon = Lexicon.coco()
    return any(lexicon.classes[each.concept] == "person" for each in lexicon.mentions(words))
