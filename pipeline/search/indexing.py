"""The stage that brings the index up to date: only new or changed photographs are read."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import file_digest
from tracecap.pipeline.execution.spreading import spread
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.readers.images import load_image
from tracecap.pipeline.search.models import Model, cache_folder
from tracecap.pipeline.search.shards import Row, Shards

FORMAT = 1
"""Of the shards, and of the way that a photograph becomes a vector."""

_SHARD = 16  # photographs, which is all that a kill can cost a worker
_FEW = 48  # photographs take less time than starting workers would

Outcome = tuple[bytes, Row | BadRecord]


def index_folder(home: Path | None, encoder: Model) -> Path:
    """By default in the user's cache: the photographs' folder may be read-only, or be several."""
    return (home or cache_folder() / "index") / f"{FORMAT}-{encoder.fingerprint[:16]}"


def places_of(paths: Sequence[Path]) -> list[bytes]:
    """What the index knows each photograph by, however its path was spelt."""
    real = lru_cache(None)(os.path.realpath)
    pairs = (os.path.split(os.fsencode(path)) for path in paths)
    return [b"%b/%b" % (real(folder).rstrip(b"/"), name) for folder, name in pairs]


@dataclass
class Update:
    """What the index has of the photographs at `places`, and what is left to do."""

    shards: Shards
    encoder: Model
    places: Sequence[bytes]
    rows: dict[bytes, Row] = field(init=False, default_factory=dict)
    due: list[bytes] = field(init=False, default_factory=list)
    encoded: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        stored = self.shards.rows()
        known = {row[:3]: row for row in stored}
        self._sizes, self._digests = {r.size for r in stored}, {r.digest: r for r in stored}
        for place in dict.fromkeys(self.places):
            with suppress(OSError):
                if row := known.get(identity_of(place)):
                    self.rows[place] = row
                    continue
            self.due.append(place)

    def run(self, where: Workers) -> Iterator[Outcome]:
        """Each photograph that is due, once it is done."""
        new, moved = [], []
        for place in self.due:
            found = self._by_contents(place)
            if found is None:
                new.append(place)
                continue
            if isinstance(found, Row):
                moved.append(found)
            yield place, found
        self._keep(moved)
        for outcomes in self._encode(new, where):
            self.encoded += self._keep([row for _, row in outcomes if isinstance(row, Row)])
            yield from outcomes

    def forget_the_rest(self, folders: Sequence[Path]) -> None:
        """Drop the rows of photographs that were replaced, or deleted from within `folders`."""
        within = tuple(os.fsencode(folder.resolve()).rstrip(b"/") + b"/" for folder in folders)

        def is_stale(row: Row) -> bool:
            if now := self.rows.get(row.path):
                return now[:3] != row[:3]
            return row.path.startswith(within) and not os.path.lexists(row.path)

        with suppress(TracecapError):  # on a full disk, an untidy index can still be searched
            self.shards.tidy(is_stale)

    def _by_contents(self, place: bytes) -> Row | BadRecord | None:
        """A photograph that was only moved, copied or touched keeps its vector."""
        try:
            path, size, stamp = identity_of(place)
            twin = size in self._sizes and self._digests.get(file_digest(_path(place)))
        except OSError as error:
            return _unreadable(error)
        return twin._replace(path=path, stamp=stamp) if twin else None

    def _encode(self, places: list[bytes], where: Workers) -> Iterator[list[Outcome]]:
        if where.workers is None and not where.cluster and len(places) <= _FEW:
            where = replace(where, workers=0)
        jobs = [places[start : start + _SHARD] for start in range(0, len(places), _SHARD)]
        work: Callable[[list[bytes]], list[Outcome]] = partial(_read_shard, self.encoder)
        return (outcomes for _, outcomes in spread(work, jobs, where, for_model=True))

    def _keep(self, rows: list[Row]) -> int:
        self.rows |= {row.path: row for row in self.shards.add(rows)}
        return len(rows)


def _read_shard(encoder: Model, places: list[bytes]) -> list[Outcome]:
    return [(place, _read(encoder, place)) for place in places]


def _read(encoder: Model, place: bytes) -> Row | BadRecord:
    from tracecap.pipeline.search.towers import picture_tower
    from tracecap.pipeline.search.vectors import picture_vectors

    try:
        identity, digest = identity_of(place), file_digest(_path(place))  # before it can change
        picture = load_image(_path(place))
    except OSError as error:
        return _unreadable(error)
    except BadRecord as bad:
        return bad
    return Row(*identity, digest, *picture_vectors(picture_tower(encoder), picture))


def identity_of(place: bytes) -> tuple[bytes, int, str]:
    """Unlike the modification time, ctime cannot be set back."""
    status = os.stat(place)  # noqa: PTH116, as a Path for each would take longer than the call
    return place, status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"


def _path(place: bytes) -> Path:
    return Path(os.fsdecode(place))


def _unreadable(error: OSError) -> BadRecord:
    return BadRecord("unreadable image", f"{error.strerror}.")
