"""Finding a catalogue's rows by their words. No model is needed."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np
import regex

from tracecap.concepts.plurals import plurals

if TYPE_CHECKING:
    from tracecap.collection.catalogue import Entry

# What the rarest word adds to a row's log odds. A picture that fits a query gains about 15.
ORDINARY, NAME, WHOLE_QUERY = 4.0, 25.0, 25.0

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+")
_OPENING = regex.compile(r"(?m)(?:^|[.!?] +)\p{Lu}\w*(?= +\p{Ll})")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_EMPTY_WORDS = frozenset(
    regex.split(
        " ",
        "a an and are as at be by for from has have he her his in into is it its near of on or s "
        "she some that the their there they this to was were which who with "
        "image photo photograph picture images photos photographs pictures",
    )
)
_SHORTEST_NAME = 3


def words_of(text: str) -> list[str]:
    """Without case or accents."""
    return [*map(_folded, _WORD.findall(text))]


class WordIndex:
    """The words of each row's caption, keywords, regions, other columns and file name."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._count, texts = len(entries), [*map(_text_of, entries)]
        written: dict[str, list[int]] = defaultdict(list)
        for row, text in enumerate(texts):
            for word in _WORD.findall(text):
                written[word].append(row)
        # A name is never in lower case, and has its capital elsewhere than to open a sentence.
        openings = Counter(each.lstrip(".!? ") for each in _OPENING.findall("\n".join(texts)))
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._names: set[str] = set()
        for word, rows in written.items():
            self._rows[folded := _folded(word)] += rows
            if len(word) >= _SHORTEST_NAME and len(rows) > openings[word]:
                self._names.add(folded)
        self._names -= {_folded(word) for word in written if word.islower() and word.isalpha()}
        self._singulars = {p: word for word in self._rows if word.isalpha() for p in plurals(word)}

    def matches(self, query: str) -> list[int]:
        """The places of the entries that have any word of the query, the best first."""
        scores = self.scores(query)
        return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()

    def scores(self, query: str) -> np.ndarray:
        """For each entry, the log odds that its words add. 0 where it has none of the query's.

        A rare word counts for more than a common one. A name or a number, which no picture
        shows, counts for far more than an ordinary word, and so does having every word.
        """
        words = dict.fromkeys(words_of(query))
        scores, has_all = np.zeros(self._count, np.float32), np.full(self._count, bool(words))
        for word in [word for word in words if word not in _EMPTY_WORDS] or words:
            has = self._having(word)
            scores += has * (NAME if word in self._names else ORDINARY) * _rarity(has)
            has_all &= has
        return scores + has_all * np.float32(WHOLE_QUERY * _rarity(has_all))

    def _having(self, word: str) -> np.ndarray:
        """A noun's two numbers are one word, but William is not Williams."""
        others = () if word in self._names else (*plurals(word), self._singulars.get(word, word))
        has = np.zeros(self._count, bool)
        for form in (word, *others):
            has[self._rows.get(form, [])] = True
        return has


def _text_of(entry: Entry) -> str:
    file, parts = PurePath(entry.image).stem, (region.text for region in entry.regions)
    return "\n".join([entry.caption, *entry.keywords, *parts, *entry.other.values(), file])


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", word).casefold()).translate(_PLAIN)


def _rarity(has: np.ndarray) -> float:
    """Inverse document frequency, from 1 for a single row to nearly 0 for all of them."""
    return 1 - math.log(max(1, int(has.sum()))) / math.log(max(2, len(has) + 1))
