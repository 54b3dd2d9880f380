"""A three-way merge of a row: what an edit began from, what it made, and what the file has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from tracecap.collection.catalogue import Entry, Region

Item = TypeVar("Item")


@dataclass(frozen=True)
class Values:
    """The part of a row that is reviewed."""

    caption: str
    keywords: tuple[str, ...]
    regions: tuple[Region, ...]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls(entry.caption, entry.keywords, entry.regions)


def merge(base: Values, mine: Values, theirs: Values) -> Values | None:
    """Both sides' changes. None if each gave the caption another text: a person must choose."""
    if len({base.caption, mine.caption, theirs.caption}) == 3:
        return None
    return Values(
        theirs.caption if mine.caption == base.caption else mine.caption,
        _merge_sets(base.keywords, mine.keywords, theirs.keywords),
        _merge_sets(base.regions, mine.regions, theirs.regions),
    )


def _merge_sets(
    base: Sequence[Item], mine: Sequence[Item], theirs: Sequence[Item]
) -> tuple[Item, ...]:
    """What either side added is added, and what either removed is removed."""
    if mine == base:
        return tuple(theirs)
    kept = [item for item in mine if item in theirs or item not in base]
    return (*kept, *(item for item in theirs if item not in base and item not in mine))
