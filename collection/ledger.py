"""A hidden file beside the captions: which picture each row describes, and who wrote the row.

A row is known by all of its text. So whichever version of the caption file a kill or a spreadsheet
leaves behind, the ledger is true of it, and a row that it does not know is taken for a person's.
"""

import stat
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tracecap.files.atomic import write_bytes
from tracecap.files.digests import file_digest

Stamp = tuple[int, ...]
_encoder = msgspec.json.Encoder()


class Record(msgspec.Struct, array_like=True, gc=False):
    """One photograph. Of several lines about it, the last counts."""

    image: bytes
    stamp: Stamp = ()
    digest: str = ""
    replaced_at: float = 0
    rows: dict[bytes, tuple[str, bool]] = {}
    """Every row that it has had: the digest of its picture then, and whether the model wrote it."""


def stamp_of(photograph: Path) -> Stamp:
    """What git compares, to spare reading a file. A copy can keep size and mtime, but not all."""
    with suppress(OSError):
        if stat.S_ISREG((found := photograph.stat()).st_mode):
            return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
    return ()


class Ledger:
    def __init__(self, captions: Path) -> None:
        self._path = captions.with_name(f".{captions.name}.ledger")
        self._records: dict[bytes, Record] = {}
        with suppress(OSError):  # without a ledger, no row is ever rewritten
            for line in (lines := self._path.read_bytes().splitlines()):
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    record = msgspec.json.decode(line, type=Record)
                    self._records[record.image] = record
            if len(lines) > 2 * len(self._records) + 1:
                write_bytes(self._path, _encoder.encode_lines(self._records.values()))

    def __getitem__(self, name: str) -> Record:
        image = name.encode(errors="surrogatepass")
        return self._records.get(image) or Record(image)

    def has_row(self, start: bytes) -> bool:
        return any(row.startswith(start) for each in self._records.values() for row in each.rows)

    def outdated(self, name: str, photograph: Path, rows: Collection[bytes]) -> dict[bytes, bool]:
        """Those of its rows that describe an earlier picture, and whether the model wrote each."""
        record = self._refreshed(name, photograph)
        known = dict.fromkeys(rows, (self[name].digest or record.digest, False)) | record.rows
        self._keep(replace(record, rows=known))
        return {row: known[row][1] for row in rows if known[row][0] != record.digest}

    def add(self, name: str, photograph: Path, row: bytes, before: Stamp) -> None:
        """`before` is from before the model looked. If it has changed, the row is outdated now."""
        record = self._refreshed(name, photograph)
        digest = record.digest if record.stamp == before else ""
        self._keep(replace(record, rows=record.rows | {row: (digest, True)}))

    def _refreshed(self, name: str, photograph: Path) -> Record:
        old, stamp = self[name], stamp_of(photograph)
        if stamp and stamp != old.stamp:
            with suppress(OSError):
                digest = file_digest(photograph)
                when = old.replaced_at if old.digest in ("", digest) else time.time()
                return replace(old, stamp=stamp, digest=digest, replaced_at=when)
        return old

    def _keep(self, record: Record) -> None:
        if self._records.get(record.image) != record:
            self._records[record.image] = record
            with suppress(PermissionError), self._path.open("ab") as file:
                file.write(b"\n" + _encoder.encode(record))  # the last line may have been cut
