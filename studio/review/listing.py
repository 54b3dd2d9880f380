"""The catalogue as it stood at one time, as the grid lists it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import xxhash

from tracecap.collection.catalogue import Entry

FILTERS: dict[str, Callable[[Entry], bool]] = {
    "all": lambda entry: True,
    "model": lambda entry: entry.source == "model",
    "edited": lambda entry: entry.source == "edited",
    "known": lambda entry: entry.source == "known",
    "untagged": lambda entry: not entry.keywords,
}
_SUGGESTED = 12


def key_of(catalogue: str, image: str) -> str:
    """A row's name on the page. It outlasts a sort, and is short: a list may have 100,000."""
    return xxhash.xxh3_64_hexdigest(f"{catalogue}{image}".encode(errors="surrogatepass"))


class Listing:
    def __init__(self, entries: Sequence[Entry], catalogue: str) -> None:
        self.entries = entries
        self.keys = [key_of(catalogue, entry.image) for entry in entries]
        self.by_key = dict(zip(self.keys, entries, strict=True))
        self.sources = Counter(entry.source for entry in entries)

    def filtered(self, places: Sequence[int], show: str) -> dict[str, Any]:
        """The keys of those rows that pass the filter, and how many pass each."""
        found = [self.entries[place] for place in places]
        return {
            "keys": [self.keys[place] for place in places if FILTERS[show](self.entries[place])],
            "counts": {name: sum(map(passes, found)) for name, passes in FILTERS.items()},
        }

    def keywords(self, start: str) -> list[str]:
        """Those in use that begin so, the commonest first."""
        fitting = (word for word in self._keywords if word.casefold().startswith(start.casefold()))
        return [*fitting][:_SUGGESTED]

    @cached_property
    def _keywords(self) -> list[str]:
        used = Counter(keyword for entry in self.entries for keyword in entry.keywords)
        return [keyword for keyword, _ in used.most_common()]
