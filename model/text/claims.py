"""What a sentence may not assert: the text on signs, numbers, years and names.

A small model invents these, and nothing in its output tells an invention from a reading. The word
lists are model-labelled, and English.
"""

from itertools import dropwhile

import regex

from tracecap.concepts.lexicon import Lexicon
from tracecap.model.text.vocabulary import UNFINISHED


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
    labelled captioned inscribed letter word words name number slogan phrase indicating indicates
    announcing announces proclaiming
    """
)
_READING = _words("read reads reading")
_READERS = _words("is are sits sit stands while and people men women children glasses")
_SIGNS = _words("sign signs banner billboard advertisement ad logo label plaque placard text")
_AFTER_A_SIGN = _words(
    """
    on in at above below near next beside behind outside over under and is are was hangs hanging
    stands standing sits sitting attached mounted posted post pole board along by against
    """
)
_WRITING = _words("written printed lettering letters")
COLOURS = _words("red green blue yellow purple pink brown beige tan golden colorful")
"""A black-and-white photograph shows none of these. Not "orange", which may be the fruit."""
DETERMINERS = _words("a an the his her their its some several many")
_BEFORE_A_SIGN = _words("with and of on near beside behind under holding holds has have")
_KINDS_OF_SIGN = COLOURS | _words(
    """
    stop street road traffic highway warning shop store neon wooden metal painted hanging large
    small big tall old round square black white gray orange
    """
)
_COUNTED = _words("story storey wheeled poster")
DANGLING = UNFINISHED | _words(
    """
    above across after along around before behind below by how inside like over through without
    such also front featuring holding including showing shows displaying displays wearing covered
    filled located made placed surrounded sits sit rests
    """
)
"""A sentence that is cut short does not end on these."""
_TOKEN = regex.compile(r"[\p{L}\p{N}]+(?:['’-][\p{L}\p{N}]+)*|\S")
_PLAIN = regex.compile(r"\p{Ll}+(?:['-]\p{Ll}+)*|,")
_CAPITALISED = _words("tv t-shirt t-shirts")  # though they are no names
_ASSERTING = regex.compile(r'[\p{Lu}\p{N}"“]')


def is_asserting(subword: str) -> bool:
    """Whether it would begin or go on with a name, a number or a quotation."""
    return bool(_ASSERTING.search(subword)) and subword != " TV"


def plain_words(text: str, *, cut_off: bool = False) -> list[str]:
    """The first sentence of `text` in lower case, cut before the first thing that it asserts.

    `cut_off` says that the model had not finished. Its last phrase may then be half of one.
    """
    tokens = _TOKEN.findall(text.strip().partition("\n")[0].replace("’", "'"))
    kept: list[str] = []
    for place, token in enumerate(tokens):
        word, following = token.lower(), "".join(tokens[place + 1 : place + 2])
        previous = "".join(tokens[:place][-1:]).lower()
        counts = word.split("-")[0] in _COUNTS or (previous in _COUNTS and word in _COUNTED)
        if counts and _PLAIN.fullmatch(following) and following not in DANGLING:
            continue  # "two dogs" and "a two-story house" hold without their counts
        if word in _SIGNS - {"signs", "text"}:  # the rest follow an article
            kept = _without_sign_text(kept)
        if (token != word and place > 0 and not _is_common(word)) or regex.search(r"\p{N}", word):
            return _without_name(kept, tokens[place:])
        if word in _WRITING:  # what was written comes before this
            return _without_last_phrase(kept)
        if not _PLAIN.fullmatch(word) or _asserts(word, kept, following):
            return finished(kept)
        kept.append(word)
    return _without_last_phrase(kept) if cut_off else finished(kept)


def finished(words: list[str]) -> list[str]:
    """Without the words at its end that call for another, such as "holds" in "holds a"."""
    end = len(words)
    while end and words[end - 1] in DANGLING:
        end -= 1
    if end > 2 and words[end - 2] == "," and words[end - 1].endswith("ing"):
        return finished(words[: end - 2])
    if end > 2 and end < len(words) and words[end] in DETERMINERS:
        return finished(words[: end - 1])
    return words[:end]


def _without_last_phrase(words: list[str]) -> list[str]:
    starts = (place for place, word in enumerate(words) if word in DANGLING and word != ",")
    last = max(starts, default=0)
    return finished(words[: last + 1]) or finished(words)


def _without_name(before: list[str], rest: list[str]) -> list[str]:
    """ "A Boeing 747 airplane" is still an airplane. Further on, a name ends the sentence."""
    if not (DANGLING - {"of", "and", "a", "an"}).isdisjoint(before[1:]):
        return _without_last_phrase(before)
    after = list(dropwhile(_ASSERTING.search, rest))
    is_subject = after and _PLAIN.fullmatch(after[0]) and after[0] not in DANGLING
    return plain_words(" ".join(before + after)) if is_subject else finished(before)


def _without_sign_text(before: list[str]) -> list[str]:
    """Of "a large coca cola" before "sign", only the kind of sign stays, and not its words."""
    starts = [at + 1 for at, word in enumerate(before) if word in DETERMINERS | _BEFORE_A_SIGN]
    start = max(starts, default=0)
    return [*before[:start], *(word for word in before[start:] if word in _KINDS_OF_SIGN)]


def _is_common(word: str) -> bool:
    return word in _CAPITALISED or bool(Lexicon.coco().mentions([word], literal=True))


def _asserts(word: str, before: list[str], following: str) -> bool:
    previous = "".join(before[-1:])
    if (word, following) == ("number", "of"):
        return False
    if word in _QUOTING or not (_COUNTS | _OTHER_NUMBERS).isdisjoint(word.split("-")):
        return True
    if word in _READING:  # a person may read a book, but a sign may not read anything
        return not (previous in _READERS or previous in Lexicon.coco().phrases("person"))
    return previous in _SIGNS and word not in _AFTER_A_SIGN
