"""The index on disk: Arrow files that are written once, with a row for each photograph."""

import logging
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic
from tracecap.files.locks import wait_for_lock

_ARRAYS = ("vector", "windows")
_FULL = 1024  # rows of a merged shard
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
    """(D,), float16."""
    windows: np.ndarray
    """(W, D), int8."""


class Shards:
    """Several processes may use one folder at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Path, list[Row]] = {}

    def rows(self) -> list[Row]:
        with self._locked():
            return [row for rows in self._shards().values() for row in rows]

    def add(self, rows: Sequence[Row]) -> list[Row]:
        """Returns them as the disk has them, where they take no memory."""
        added = []
        with self._locked():
            for start in range(0, len(rows), _FULL):
                added += self._add(rows[start : start + _FULL])
        return added

    def tidy(self, is_stale: Callable[[Row], bool]) -> None:
        """Drop stale rows and merge small shards. A kill leaves some rows twice, and loses none."""
        with self._locked():
            shards = self._shards()
            small = [path for path, rows in shards.items() if len(rows) < _FULL]
            old = {path for path, rows in shards.items() if any(map(is_stale, rows))}
            old |= {*small} if len(small) > _MOST_SMALL else set()
            kept = [*{r[:3]: r for path in old for r in shards[path] if not is_stale(r)}.values()]
            for start in range(0, len(kept), _FULL):
                self._add(kept[start : start + _FULL])
            for path in old:
                path.unlink()

    def _add(self, rows: Sequence[Row]) -> list[Row]:
        _write(path := self.folder / f"{uuid.uuid4().hex}.arrow", rows)
        return self._read.setdefault(path, _read(path))

    def _shards(self) -> dict[Path, list[Row]]:
        shards = {}
        for path in sorted(self.folder.glob("*.arrow")):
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


def _write(path: Path, rows: Sequence[Row]) -> None:
    columns: dict[str, Any] = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    for name in _ARRAYS:
        values = np.array(columns[name])
        columns[name] = pa.FixedSizeListArray.from_arrays(values.ravel(), values[0].size)
    batch = pa.record_batch(columns)
    with (
        atomic(path) as temporary,
        temporary.open("wb") as file,
        pa.ipc.new_file(file, batch.schema) as writer,
    ):
        writer.write_batch(batch)


def _read(path: Path) -> list[Row]:
    """The arrays are mapped, so a photograph's windows stay on the disk until they are used."""
    with pa.memory_map(os.fspath(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    vectors, windows = (batch[name].flatten().to_numpy() for name in _ARRAYS)
    vectors = vectors.reshape(len(batch), -1)
    plain = (batch[name].to_pylist() for name in Row._fields if name not in _ARRAYS)
    return [*map(Row, *plain, vectors, windows.reshape(len(batch), -1, vectors.shape[1]))]
