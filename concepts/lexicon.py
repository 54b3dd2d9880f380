"""A word list, and the mentions of its classes in a caption."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from tracecap.concepts.plurals import plurals
from tracecap.concepts.senses import REACH, names_object
from tracecap.concepts.word_list import (
    EXCLUDED,
    STAND_IN,
    check_header,
    format_entries,
    listed_twice,
    parse_entries,
)
from tracecap.errors import TracecapError
from tracecap.files.text import open_text
from tracecap.store.tokens import tokenize

Phrase = tuple[str, ...]

_JOINERS = str.maketrans("-'_", "   ")

log = logging.getLogger(__name__)

_MAX_CHARACTERS = 1 << 20
_DAMAGE = re.compile(r"[\x00\ud800-\udfff]")


class Mention(NamedTuple):
    """`tokens[start:stop]` name `classes[concept]`."""

    start: int
    stop: int
    concept: int


class _Meaning(NamedTuple):
    concept: int | None
    """None for a phrase that is listed as no mention."""
    stands_in: bool


@dataclass(frozen=True)
class Lexicon:
    classes: tuple[str, ...]
    text: str = field(repr=False)
    """The list without comments, repeats or stray spaces. `parse` reads it back."""
    _meanings: Mapping[Phrase, _Meaning] = field(repr=False, compare=False)
    _longest: Mapping[str, int] = field(repr=False, compare=False)
    """The length of the longest phrase that begins with each word."""
    _with_stand_ins: bool = True

    @classmethod
    @cache
    def coco(cls) -> Lexicon:
        """Our model-labelled list for COCO's 80 classes."""
        return cls.parse((files(__package__) / "coco.txt").read_text("utf-8"), "coco.txt")

    @classmethod
    def read(cls, path: Path) -> Lexicon:
        with open_text(path) as file:
            text = file.read(_MAX_CHARACTERS + 1)
        if len(text) > _MAX_CHARACTERS:
            raise TracecapError(f"{path} is over the limit of 1 MiB for a word list.")
        if damage := _DAMAGE.search(text):
            line = text.count("\n", 0, damage.start()) + 1
            raise TracecapError(f"{path}, line {line} is not text. Save it as CSV UTF-8.")
        check_header(text, str(path))
        lexicon = cls.parse(text, str(path))
        if shared := listed_twice(parse_entries(lexicon.text, str(path))):
            log.warning(
                f"{path} lists these under several classes: {', '.join(shared[:10])}. Each goes "
                "to the class that it names, or else to the first."
            )
        return lexicon

    @classmethod
    def parse(cls, text: str, name: str = "The word list") -> Lexicon:
        """`name` is what messages call the text."""
        entries = parse_entries(text, name)
        meanings = _meanings(list(entries.values()))
        longest = {phrase[0]: len(phrase) for phrase in sorted(meanings, key=len)}
        return cls(tuple(entries), format_entries(entries), meanings, longest)

    def without_stand_ins(self) -> Lexicon:
        """A classifier learns "plate" along with "bowl", but a caption with one claims no bowl.

        Stand-ins are still matched, or "a baby goat" would become a person.
        """
        return replace(self, _with_stand_ins=False)

    def phrases(self, name: str) -> list[str]:
        """The words and phrases that claim an object of a class, with their plurals."""
        return [
            " ".join(phrase)
            for phrase, (concept, stands_in) in self._meanings.items()
            if concept is not None and self.classes[concept] == name and not stands_in
        ]

    def mentions(self, tokens: Sequence[str], *, literal: bool = False) -> list[Mention]:
        """In order, and never overlapping. `tokens` come from `store.tokens.tokenize`.

        `literal` keeps colours and modifiers too, to measure what leaving them out is worth.
        """
        words, owners = _words(tokens)
        matches = list(self._matches(words))
        class_at = {match.start: match.concept for match in matches}
        found: list[Mention] = []
        for start, stop, concept in matches:
            if self._meanings[words[start:stop]].stands_in and not self._with_stand_ins:
                continue
            others = {
                at for at in range(stop, stop + REACH) if class_at.get(at, concept) != concept
            }
            if literal or names_object(words, start, stop, others):
                _append(found, Mention(owners[start], owners[stop - 1] + 1, concept))
        return found

    def _matches(self, words: Phrase) -> Iterator[Mention]:
        """From the left, the longest phrase first."""
        start = 0
        while start < len(words):
            limit = min(start + self._longest.get(words[start], 0), len(words))
            stop = next((s for s in range(limit, start, -1) if words[start:s] in self._meanings), 0)
            if stop and (concept := self._meanings[words[start:stop]].concept) is not None:
                yield Mention(start, stop, concept)
            start = stop or start + 1


def _append(found: list[Mention], new: Mention) -> None:
    """A "tabby cat" is one mention. In a token with two classes, the first has it."""
    if found and found[-1].stop >= new.start and found[-1].concept == new.concept:
        found[-1] = found[-1]._replace(stop=new.stop)
    elif not found or found[-1].stop <= new.start:
        found.append(new)


def _words(tokens: Sequence[str]) -> tuple[Phrase, list[int]]:
    """The tokens cut at - ' and _, and the token that each word came from."""
    cut = [token.translate(_JOINERS).split() or [token] for token in tokens]
    owners = [index for index, words in enumerate(cut) for _ in words]
    return tuple(word for words in cut for word in words), owners


def _meanings(classes: list[list[str]]) -> dict[Phrase, _Meaning]:
    """A phrase belongs to the class that it names, or else to the first that lists it."""
    names = [(entries[0], concept) for concept, entries in enumerate(classes)]
    others = [(entry, concept) for concept, entries in enumerate(classes) for entry in entries[1:]]
    meanings: dict[Phrase, _Meaning] = {}
    for entry, concept in names + others:
        if phrase := _words(tokenize(entry.lstrip(EXCLUDED + STAND_IN)))[0]:
            named = None if entry.startswith(EXCLUDED) else concept
            meanings.setdefault(phrase, _Meaning(named, entry.startswith(STAND_IN)))
    for phrase, meaning in list(meanings.items()):
        head = phrase.index("of", 1) - 1 if "of" in phrase[1:] else len(phrase) - 1
        for plural in plurals(phrase[head]):
            meanings.setdefault((*phrase[:head], plural, *phrase[head + 1 :]), meaning)
    return meanings
