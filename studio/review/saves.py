"""What was saved in this sitting, in case an older copy of the file is saved over it.

A spreadsheet that was opened before a save knows nothing of it, and writes the old row back.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tracecap.collection.catalogue import Entry

_FIELDS = ("caption", "keywords", "regions", "source")


class Overwritten(NamedTuple):
    base: Entry
    """The row as the older copy had it, before any changes of its own."""
    mine: Entry


@dataclass
class Saves:
    overwritten: dict[str, Overwritten] = field(default_factory=dict)
    """By the row's name, until the person says what is to be done."""
    _versions: dict[str, list[Entry]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._versions])

    def add(self, before: Entry, after: Entry) -> None:
        self._versions.setdefault(before.image, [before]).append(after)

    def compare(self, entries: Iterable[Entry]) -> None:
        """If any saved row has gone back, the copy was old, and so is each row that it changed."""
        rows = [(entry, self._versions[entry.image]) for entry in entries]
        changed = [(entry, versions) for entry, versions in rows if _differing(entry, versions[-1])]
        stale = any(_went_back(entry, versions) for entry, versions in changed)
        for entry, versions in changed:
            if stale:
                base = min(versions[:-1], key=lambda old: len(_differing(entry, old)))
                self.overwritten.setdefault(entry.image, Overwritten(base, versions[-1]))
                del self._versions[entry.image]
            else:
                versions.append(entry)


def _differing(one: Entry, other: Entry) -> set[str]:
    return {name for name in _FIELDS if getattr(one, name) != getattr(other, name)}


def _went_back(entry: Entry, versions: list[Entry]) -> bool:
    """Whether a field that has changed has a value again that it had before."""
    changed = _differing(entry, versions[-1])
    return any(changed - _differing(entry, old) for old in versions[:-1])
