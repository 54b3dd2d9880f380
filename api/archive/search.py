"""Finding photographs by what they show, and by a catalogue's words."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from tracecap.api.archive.captioning import find_photographs
from tracecap.api.inputs import PathLike, Paths, paths_of
from tracecap.collection.catalogue import Catalogue, Entry
from tracecap.collection.words import WordIndex
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.patterns import typed_path
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.search.indexing import Update, index_folder, places_of
from tracecap.pipeline.search.models import encoder_named
from tracecap.pipeline.search.shards import Shards
from tracecap.pipeline.search.towers import text_tower
from tracecap.pipeline.search.vectors import fits, query_vector

log = logging.getLogger(__name__)

Progress = Callable[[int, int], None]


class _Rows(NamedTuple):
    """A catalogue as it stood at one time."""

    entries: Sequence[Entry]
    words: WordIndex
    photographs: np.ndarray
    """The number of each entry's photograph in the index, or -1."""


class Index:
    """The photographs in `images`, or else those of `catalogue`, ready to be searched.

    Opening it reads those that are new or changed, and loads the model. `progress` is told how
    many are done and their total, in place of a bar. The vectors are kept under the folder `index`,
    by default in the user's cache. Other keywords say who works, as for `extract_features`.
    """

    photographs: list[Path]
    skipped: dict[str, str]
    """Why each of the photographs that cannot be read cannot."""
    encoded: int
    """How many were new or changed."""

    def __init__(
        self,
        images: Paths | None = None,
        *,
        catalogue: PathLike | None = None,
        index: PathLike | None = None,
        encoder: PathLike | None = None,
        progress: Progress | None = None,
        **workers: Any,
    ) -> None:
        where, given = Workers(**workers), [] if images is None else paths_of(images)
        self._catalogue = None if catalogue is None else Catalogue(typed_path(catalogue))
        entries = self._catalogue.entries() if self._catalogue else []
        listed = find_photographs(given) if given else [_as_typed(entry.path) for entry in entries]
        if not listed:
            what = f"{catalogue} has no rows" if catalogue else "Give images, a catalogue, or both"
            raise TracecapError(f"There is nothing to search. {what}.")
        named = dict(zip(places_of(listed), listed, strict=True))
        self.photographs, self.skipped = list(named.values()), {}
        self._numbers = {place: number for number, place in enumerate(named)}
        self._encoder, self._rows = encoder_named(encoder), _Rows([], WordIndex([]), np.empty(0))
        if entries and (self._rows_of(entries).photographs < 0).all():
            raise TracecapError(f"No row of {catalogue} is of a photograph in {given[0]}.")
        shards = Shards(index_folder(None if index is None else typed_path(index), self._encoder))
        update = Update(shards, self._encoder, list(named))
        self._encoder.fetch()
        self._run(update, where, progress)
        update.forget_the_rest([path for path in given if path.is_dir()])
        self._take(update)
        self._tower = text_tower(self._encoder)

    def search(self, query: str, top: int = 10) -> list[dict[str, Any]]:
        """The `top` photographs, the best first, each as its `image` and its `score`."""
        _check([query], top)
        scores, words = self._scores(query), np.zeros(len(self.photographs) + 1, np.float32)
        if self._catalogue:
            rows = self._rows_of(self._catalogue.entries())
            np.maximum.at(words, rows.photographs, rows.words.scores(query))
        scores += words
        found = np.flatnonzero(self._seen | (words[:-1] > 0))
        return [
            {"image": str(self.photographs[number]), "score": round(float(scores[number]), 3)}
            for number in found[np.argsort(-scores[found], kind="stable")[:top]]
        ]

    def matches(self, query: str, entries: Sequence[Entry]) -> list[int]:
        """The places of all `entries`, by their pictures and their words, the best first.

        Their words are indexed again whenever `entries` is another list than the last time.
        """
        rows = self._rows_of(entries)
        scores = self._scores(query)[rows.photographs] + rows.words.scores(query)
        return np.argsort(-scores, kind="stable").tolist()

    def _scores(self, query: str) -> np.ndarray:
        """Each picture's log odds, and then the median, which stands for any that is unseen."""
        vector = query_vector(self._tower, query)
        wholes = self._vectors.reshape(-1, len(vector))
        seen = self._tower.log_odds(fits(vector, wholes, self._windows))
        scores = np.full(len(self._seen) + 1, np.median(seen) if len(seen) else 0, np.float32)
        scores[:-1][self._seen] = seen
        return scores

    def _rows_of(self, entries: Sequence[Entry]) -> _Rows:
        if (rows := self._rows).entries is not entries:
            numbers = [self._numbers.get(p, -1) for p in places_of([e.path for e in entries])]
            self._rows = rows = _Rows(entries, WordIndex(entries), np.array(numbers, int))
        return rows

    def _run(self, update: Update, where: Workers, progress: Progress | None) -> None:
        total, done = len(self.photographs), len(update.rows)
        quiet, tell = bool(progress or not update.due), progress or (lambda done, total: None)
        tell(done, total)
        with tqdm(
            update.run(where), "Indexing", total, initial=done, unit="photo", disable=quiet
        ) as outcomes:
            for count, (place, found) in enumerate(outcomes, done + 1):
                if isinstance(found, BadRecord):
                    self.skipped[name := str(self.photographs[self._numbers[place]])] = str(found)
                    with tqdm.external_write_mode():
                        log.warning(f"Skipped {name}: {found}")
                tell(count, total)

    def _take(self, update: Update) -> None:
        if not (update.rows or self._catalogue):
            raise TracecapError("None of the photographs can be read: each is named above.")
        rows = [update.rows.get(place) for place in self._numbers]
        self._seen, self.encoded = np.array([*map(bool, rows)]), update.encoded
        self._vectors = np.array([row.vector for row in rows if row], np.float32)
        self._windows = [row.windows for row in rows if row]


def search(
    queries: str | Sequence[str], images: Paths | None = None, *, top: int = 10, **keywords: Any
) -> list[dict[str, Any]]:
    """For each query, its `query` and its `results`. The other keywords are those of `Index`."""
    queries = [queries] if isinstance(queries, str) else queries
    _check(queries, top)
    index = Index(images, **keywords)
    return [{"query": query, "results": index.search(query, top)} for query in queries]


def _check(queries: Sequence[str], top: int) -> None:
    if not all(query.strip() for query in queries):
        raise TracecapError('A query is empty. Say what to look for, such as "a barn in snow".')
    if top < 1:
        raise TracecapError(f"top must be 1 or more, not {top}.")


def _as_typed(path: Path) -> Path:
    return Path(str(path).removeprefix(f"{Path.cwd()}/"))
