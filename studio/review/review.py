"""A catalogue under review, which other programs may change at any time."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from tracecap import TracecapError
from tracecap.collection.catalogue import EDITED, SOURCES, Catalogue, Entry, Rows
from tracecap.files.digests import digest_of
from tracecap.studio.guards import Refused
from tracecap.studio.review.listing import Listing, key_of
from tracecap.studio.review.merging import Values, merge
from tracecap.studio.review.saves import Overwritten, Saves


class Edit(msgspec.Struct, rename="camel"):
    key: str
    base: Values
    """What the page showed when the edit began."""
    values: Values
    source: Literal["known", "model", "edited"] = "edited"
    """An undo gives the one that the row had."""
    put_back: bool = False
    """Whether to add the row again if it has been deleted."""


class Saved(NamedTuple):
    outcome: Literal["saved", "unchanged", "conflict"]
    before: Entry
    after: Entry


class Review:
    """Any thread may call any method."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, digest_of(str(path.resolve()))
        self.problem: str | None = None
        """Why the file cannot be read just now."""
        self._catalogue, self._saves = Catalogue(path), Saves()
        self._seen: dict[str, Entry] = {}
        self._lock = threading.RLock()
        self._take(self._catalogue.rows())

    def listing(self) -> Listing:
        """The file as it is, or else as it was when it could last be read."""
        with self._lock:
            try:
                rows = self._filled(self._catalogue.rows())
                if rows.entries() is not self._listing.entries:
                    self._take(rows)
                self.problem = None
            except (TracecapError, OSError) as error:
                self.problem = str(error)
            return self._listing

    def state(self) -> dict[str, Any]:
        sources = self.listing().sources
        return {
            "id": self.id,
            "name": self.path.name,
            "version": self._version,
            "problem": self.problem,
            "drafts": sources["model"],
            "edited": sources["edited"],
            "overwritten": len(self._saves.overwritten),
        }

    def key(self, entry: Entry) -> str:
        return key_of(self.id, entry.image)

    def entry(self, key: str) -> Entry:
        if (entry := self.listing().by_key.get(key)) is None:
            raise Refused(404, f"{self.path.name} has no such row any more.")
        return entry

    def save(self, edit: Edit) -> Saved:
        with self._lock:
            self.listing()
            seen = self._seen.get(edit.key) or self.entry(edit.key)
            with self._editing() as (rows, apply):
                if rows.entry(seen.image) is None:
                    if not edit.put_back:
                        raise Refused(410, f"Its row has been deleted from {self.path.name}.")
                    _put_back(rows, seen)
                return apply(seen.image, edit.base, edit.values, edit.source)

    def restore(self) -> list[Overwritten]:
        """Save again what an older copy undid. Returns the rows that need a person's choice."""
        conflicts = []
        with self._lock:
            with self._editing() as (rows, apply):
                for lost in self._saves.overwritten.values():
                    if rows.entry(image := lost.mine.image):
                        source = lost.mine.source if lost.mine.source in SOURCES else EDITED
                        saved = apply(image, Values.of(lost.base), Values.of(lost.mine), source)
                        conflicts += [lost] * (saved.outcome == "conflict")
            self.let_go()
        return conflicts

    def let_go(self) -> None:
        with self._lock:
            self._saves.overwritten.clear()

    @contextmanager
    def _editing(self) -> Iterator[tuple[Rows, Callable[[str, Values, Values, str], Saved]]]:
        """What is applied counts as saved only once the file has been written."""
        made: list[tuple[Entry, Entry]] = []

        def apply(image: str, base: Values, mine: Values, source: str) -> Saved:
            before = _as_written(rows, image)
            if (saved := _apply(rows, image, base, mine, source)).outcome == "saved":
                made.append((before, _as_written(rows, image)))
            return saved

        with self._catalogue.editing() as rows:
            yield self._filled(rows), apply
        for before, after in made:
            self._saves.add(before, after)

    def _filled(self, rows: Rows) -> Rows:
        if self._listing.entries and not rows.named:
            raise TracecapError(f"{self.path} has no rows just now. Is another program saving it?")
        return rows

    def _take(self, rows: Rows) -> None:
        self._listing, self._version = Listing(rows.entries(), self.id), uuid.uuid4().hex
        self._seen |= self._listing.by_key  # a row that is deleted can be put back
        self._saves.compare(_as_written(rows, name) for name in self._saves if rows.entry(name))


def _apply(rows: Rows, image: str, base: Values, mine: Values, source: str) -> Saved:
    before = _entry(rows, image)
    theirs = Values.of(before)
    merged = merge(base, mine, theirs)
    # To accept a draft is to vouch for its text, and for no other.
    if merged is None or (mine == base and theirs.caption != base.caption):
        return Saved("conflict", before, before)
    if merged != mine:  # an undo must not make a draft of what someone has written since
        source = EDITED
    if (merged, source) == (theirs, before.source):
        return Saved("unchanged", before, before)
    rows.put(image, **vars(merged), source=source)
    return Saved("saved", before, _entry(rows, image))


def _put_back(rows: Rows, entry: Entry) -> None:
    rows.put(entry.image, **vars(Values.of(entry)), source=entry.source)
    for column, text in entry.other.items():
        if column in rows.table.columns:
            rows.set(entry.image, column, text)


def _as_written(rows: Rows, image: str) -> Entry:
    """With the `source` that its cell has, which shows an old copy even if it was corrected."""
    return replace(_entry(rows, image), source=rows.text(image, "source"))


def _entry(rows: Rows, image: str) -> Entry:
    entry = rows.entry(image)
    assert entry
    return entry
