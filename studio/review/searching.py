"""Searching a catalogue that is being corrected."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence

import tracecap
from tracecap.collection.catalogue import Entry
from tracecap.collection.words import WordIndex

# Meaning ranks every photograph, so only the best are listed: this share, or at least this many.
_BEST_SHARE, _FEWEST = 0.02, 12
_MOST_CHANGED = 500


class Search:
    """To index 20,000 rows takes most of a second, so a few that change are searched apart."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._index([])

    def find(
        self, query: str, entries: Sequence[Entry], pictures: tracecap.Index | None
    ) -> list[int]:
        """The places of the entries that have any of its words or show it, the best first."""
        with self._lock:
            changed = self._changed(entries)
            ranked = self._words.matches(query)
            again = WordIndex([entries[place] for place in changed]).matches(query)
            fresh = [changed[n] for n in again]
            had, best = set(ranked), 0
            worded = had.difference(changed).union(fresh)
            gained = [place for place in fresh if place not in had]
            if pictures:
                ranked = pictures.matches(query, self._entries)
                best = max(_FEWEST, int(_BEST_SHARE * len(ranked)))
            found = [place for rank, place in enumerate(ranked) if rank < best or place in worded]
        typed = _as_typed(query, entries)
        return [*dict.fromkeys([*gained, *found, *typed] if worded else [*typed, *found])]

    def _index(self, entries: Sequence[Entry]) -> None:
        self._entries, self._words = entries, WordIndex(entries)

    def _changed(self, entries: Sequence[Entry]) -> list[int]:
        pairs = enumerate(zip(entries, self._entries, strict=False))
        changed = [place for place, (new, old) in pairs if new is not old and new != old]
        moved = any(entries[place].image != self._entries[place].image for place in changed)
        if moved or len(entries) != len(self._entries) or len(changed) > _MOST_CHANGED:
            self._index(entries)
            return []
        return changed


def _as_typed(query: str, entries: Sequence[Entry]) -> list[int]:
    """This finds a folder, and a word that is half typed."""
    text = query.casefold()
    starts = re.compile(rf"(?<![^\W_]){re.escape(text)}").search
    cells = ((each.image, each.caption, *each.keywords, *each.other.values()) for each in entries)
    rows = ("\n".join(row).casefold() for row in cells)
    return [place for place, row in enumerate(rows) if text in row and starts(row)]
