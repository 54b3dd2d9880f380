"""The index on disk: Parquet shards that are written once, with a row for each photograph."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic
from tracecap.files.locks import wait_for_lock

_FULL = 4096  # rows of a merged shard
_MOST_SMALL = 16  # shards

log = logging.getLogger(__name__)


class Row(NamedTuple):
    path: bytes
    """Absolute, and through no link to a folder."""
    size: int
    stamp: str
    """The file's times."""
    digest: str
    vector: np.ndarray


class Shards:
    """Several processes may use one folder at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Path, list[Row]] = {}

    def rows(self) -> list[Row]:
        with self._locked():
            return [row for rows in self._shards().values() for row in rows]

    def add(self, rows: Sequence[Row]) -> None:
        for start in range(0, len(rows), _FULL):
            part = list(rows[start : start + _FULL])
            _write(path := self.folder / f"{uuid.uuid4().hex}.parquet", part)
            self._read[path] = part

    def tidy(self, is_stale: Callable[[Row], bool]) -> None:
        """Drop stale rows and merge small shards. A kill leaves some rows twice, and loses none."""
        with self._locked():
            shards = self._shards()
            small = [path for path, rows in shards.items() if len(rows) < _FULL]
            old = {path for path, rows in shards.items() if any(map(is_stale, rows))}
            old |= {*small} if len(small) > _MOST_SMALL else set()
            kept = {row[:3]: row for path in old for row in shards[path] if not is_stale(row)}
            self.add(list(kept.values()))
            for path in old:
                path.unlink()

    def _shards(self) -> dict[Path, list[Row]]:
        shards = {}
        for path in sorted(self.folder.glob("*.parquet")):
            try:
                shards[path] = self._read[path] = self._read.get(path) or _read(path)
            except (pa.ArrowException, OSError) as error:
                if isinstance(error, OSError) and error.errno:  # the disk's, and not the shard's
                    raise
                log.warning(f"{path} was damaged, so its photographs are read again.")
                path.unlink()
        return shards

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / ".lock").open("a") as file:
                wait_for_lock(file)
                yield
        except OSError as error:
            raise TracecapError(
                f"Cannot keep the index in {self.folder}: {error.strerror}. Name another --index."
            ) from None


def _write(path: Path, rows: list[Row]) -> None:
    columns = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    vectors = np.array(columns["vector"], np.float16)
    table = columns | {
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), len(vectors[0]))
    }
    with atomic(path) as temporary, temporary.open("wb") as file:
        pq.write_table(
            pa.table(table), file, use_dictionary=False, compression=None, write_page_checksum=True
        )


def _read(path: Path) -> list[Row]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file, page_checksum_verification=True).read()
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return [*map(Row, *(table[name].to_pylist() for name in Row._fields[:-1]), vectors)]
