"""The things that a caption names, found by English rules and without a parser.

In doubt a word is a name: to point at nothing does less harm than to pass over a thing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracecap.concepts.lexicon import Lexicon
from tracecap.concepts.plurals import plurals
from tracecap.errors import BadRecord
from tracecap.pipeline.locating import english
from tracecap.store.tokens import as_written, tokenize

MAX_WORDS, MAX_CHARACTERS = 200, 4000

_LONGEST = 4  # words of a phrase that are looked for
_THIRD_PERSON = frozenset(form for verb in english.VERBS for form in plurals(verb))
_VERBS = english.VERBS | _THIRD_PERSON
_PLURALS = ("people", "men", "women", "children", "cattle")
_ONLY_BEFORE_A_VERB = ("i", "we", "they", "he", "she", "who", "will")
_BEFORE_A_VERB = ("to", "that", "which", "it", "you", "can", "also")


class Name(NamedTuple):
    """`words[start:stop]` name a thing, and its adjectives begin at `opening`."""

    opening: int
    start: int
    stop: int
    phrase: str
    """What to look for: the name with its adjectives."""
    concept: str | None
    """Its class, if it is one of COCO's."""


def words_of(caption: str) -> list[str]:
    """Raises BadRecord."""
    if len(caption) > MAX_CHARACTERS or len(words := caption.split()) > MAX_WORDS:
        limits = f"{MAX_WORDS} words and {MAX_CHARACTERS:,} characters"
        raise BadRecord("caption too long", f"a trace is made for at most {limits}. Shorten it.")
    if not any(map(str.isalnum, caption)):
        raise BadRecord("no caption", "it has no words. Say what the photograph shows.")
    if any("\ud800" <= character <= "\udfff" for character in caption):
        raise BadRecord("not UTF-8", "some of it is in another encoding. Type it again.")
    return words


def names_in(words: Sequence[str]) -> list[Name]:
    """In order, and never overlapping. `words` are the caption's, cut at spaces."""
    plain = [" ".join(t for t in tokenize(word) if t[0].isalpha()) for word in words]
    plain = [word if word in english.FUNCTION_WORDS else word.removesuffix("'s") for word in plain]
    concepts = _concepts(words)
    proper = _proper_names(words)
    plain = ["" if at in proper and at not in concepts else word for at, word in enumerate(plain)]
    closed = [not word[-1].isalnum() or word.lower().endswith(("'s", "’s")) for word in words]
    return [
        name
        for phrase in _phrases(plain, closed, concepts)
        for name in _names(plain, phrase, concepts)
    ]


def _concepts(words: Sequence[str]) -> dict[int, str]:
    """The class of each word that mentions one."""
    owners = [at for at, word in enumerate(words) for _ in tokenize(word)]
    lexicon = Lexicon.coco().without_stand_ins()
    mentions = lexicon.mentions([token for word in words for token in tokenize(word)])
    return {
        owners[token]: lexicon.classes[concept]
        for start, stop, concept in mentions
        for token in range(start, stop)
    }


def _proper_names(words: Sequence[str]) -> set[int]:
    """Places and people, which no picture shows. In A Title Like This, capitals tell nothing."""
    written = [next((t for t in as_written(word) if t[0].isalpha()), "") for word in words]
    unremarkable = english.FUNCTION_WORDS | english.DETERMINERS
    if not any(word.islower() and word not in unremarkable for word in written):
        return set()
    inner = (at for at in range(1, len(words)) if words[at - 1][-1] not in ".!?:;")
    return {at for at in inner if written[at].istitle() and written[at].lower() not in unremarkable}


def _phrases(words: list[str], closed: list[bool], concepts: dict[int, str]) -> Iterator[range]:
    """Runs of adjectives and nouns. A mark closes one."""
    start = 0
    for at, word in enumerate(words):
        before = words[at - 1] if at and not closed[at - 1] else ""
        after = words[at + 1] if at + 1 < len(words) and not closed[at] else ""
        subject = before if start < at and not _is_modifier(before) else ""
        if at in concepts:
            outside = False
        elif not word or word in english.FUNCTION_WORDS or word in english.DETERMINERS:
            outside = True
        elif subject:
            outside = _is_verb_of(subject, word, after, words[max(0, start - 2) : start])
        else:
            outside = start == at and _is_lone_verb(before, word, after)
        if outside or closed[at]:
            yield range(start, at + (not outside))
            start = at + 1
    yield range(start, len(words))


def _is_verb_of(noun: str, word: str, after: str, lead: list[str]) -> bool:
    """Whether `word` says what `noun` does, as in "a fence runs" and unlike in "fence posts".

    `lead` are the words before the noun's phrase.
    """
    if _is_inflected(word) or (word == "can" and after in ("be", *english.VERBS)):
        return True
    if _is_plural(noun):
        return word in _VERBS or after in english.DETERMINERS
    if "and" in lead and word in english.VERBS and after in english.FUNCTION_WORDS:
        return True  # "a fence and a pipe run past"
    singular = not english.SINGULAR.isdisjoint(lead[-1:])
    return _is_plural(word) and (singular or word in _THIRD_PERSON or after in english.DETERMINERS)


def _is_lone_verb(before: str, word: str, after: str) -> bool:
    """As in "and holds a hat", "is sitting" and "we can see"."""
    if before in english.DETERMINERS:
        return False
    follows = before in _BEFORE_A_VERB or after in english.DETERMINERS
    return _is_inflected(word) or before in _ONLY_BEFORE_A_VERB or (word in _VERBS and follows)


def _is_inflected(word: str) -> bool:
    if word in english.NOUNS_IN_DISGUISE:
        return False
    return word in english.PARTICIPLES or (len(word) > 4 and word.endswith(("ing", "ed", "ly")))


def _is_modifier(word: str) -> bool:
    return word in english.ADJECTIVES or _is_inflected(word)


def _is_plural(word: str) -> bool:
    return word in _PLURALS or (word.endswith("s") and not word.endswith(("ss", "us", "is")))


def _names(words: list[str], phrase: range, concepts: dict[int, str]) -> Iterator[Name]:
    """A phrase names one thing, and another if it begins with a class, as "dog collar" does."""
    nouns = [at for at in phrase if at in concepts or words[at] not in english.ADJECTIVES]
    while nouns and nouns[-1] not in concepts and _names_nothing(words, nouns[-1]):
        nouns.pop()
    opening, start = phrase.start, None
    for at in nouns:
        last, concept = at == nouns[-1], concepts.get(at)
        if start is None and (last or concept or not _is_inflected(words[at])):
            start = at
        if start is not None and (last or (concept and concepts.get(at + 1) != concept)):
            said = words[max(phrase.start, at + 1 - _LONGEST) : at + 1]
            yield Name(opening, start, at + 1, " ".join(said), concept)
            opening, start = at + 1, None


def _names_nothing(words: list[str], at: int) -> bool:
    counts = words[at] in english.GROUPS and words[at + 1 : at + 2] == ["of"]
    return counts or words[at] in english.UNSEEN
