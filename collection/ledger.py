"""A hidden file beside a catalogue: which cells tracecap filled, and from which picture.

A cell is known by a digest of its text. So whichever version of the catalogue a kill or a
spreadsheet leaves behind, the ledger is true of it, and text that it does not know is a person's.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from tracecap.errors import TracecapError
from tracecap.files.atomic import explaining_full_disk, write_bytes
from tracecap.files.digests import file_digest
from tracecap.files.locks import try_lock

Stamp = tuple[int, ...]

SHEET, STALE = "sheet", ""
"""Where a cell's text came from, if not from a picture. A stale one is to be filled again."""

_encoder = msgspec.json.Encoder()


class Record(msgspec.Struct, array_like=True, gc=False):
    """One photograph. Of several lines about it, the last counts."""

    image: bytes
    stamp: Stamp = ()
    digest: str = ""
    replaced_at: float = 0
    cells: dict[str, dict[str, str]] = {}
    """By column, every text that it was given, and its origin."""
    corrections: dict[str, str] = {}
    """Every caption of a person's, and the digest of the picture that it was written for."""

    def origin(self, column: str, text: str) -> str | None:
        """None for a person's text."""
        return self.cells.get(column, {}).get(mark(text))

    def note(self, column: str, text: str, origin: str) -> None:
        self.cells.setdefault(column, {})[mark(text)] = origin

    def look_at(self, photograph: Path) -> None:
        if (stamp := stamp_of(photograph)) and stamp != self.stamp:
            with suppress(OSError):
                digest = file_digest(photograph)[:16]
                if self.digest not in ("", digest):
                    self.replaced_at = time.time()
                self.stamp, self.digest = stamp, digest


def mark(text: str) -> str:
    """The same for any spacing and line ends, which editors change."""
    words = " ".join(text.split()).encode(errors="surrogatepass")
    return hashlib.blake2s(words, digest_size=6).hexdigest() if words else ""


def stamp_of(file: Path) -> Stamp:
    """What git compares, to spare reading a file. A copy can keep size and mtime, but not all."""
    with suppress(OSError):
        if stat.S_ISREG((found := file.stat()).st_mode):
            return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
    return ()


class Ledger:
    def __init__(self, catalogue: Path) -> None:
        self._catalogue, real = catalogue, catalogue.resolve()
        self._path = real.with_name(f".{real.name}.ledger")
        self._records: dict[bytes, Record] = {}
        self._stamp: Stamp = ()
        self._writing = False

    def __getitem__(self, name: str) -> Record:
        image = name.encode(errors="surrogatepass")
        return self._records.get(image) or self._records.setdefault(image, Record(image))

    def refresh(self) -> None:
        if not self._writing and (stamp := stamp_of(self._path)) != self._stamp:
            self._stamp, self._records = stamp, {}
            with suppress(OSError), self._path.open("rb") as file:
                for line in file:
                    with suppress(msgspec.DecodeError, UnicodeDecodeError):
                        record = msgspec.json.decode(line, type=Record)
                        self._records[record.image] = record

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One command at a time may `append`. It ends by leaving a line for each photograph."""
        with explaining_full_disk(self._catalogue), self._path.open("ab") as file:
            if not (
                try_lock(file) and os.path.samestat(os.fstat(file.fileno()), self._path.stat())
            ):
                raise TracecapError(
                    f"Another command is writing {self._catalogue}. Wait, or name another file."
                )
            self.refresh()
            self._writing = True
            try:
                yield
                records = [each for each in self._records.values() if each.digest or each.cells]
                write_bytes(self._path, _encoder.encode_lines(records))
            finally:
                if not self._path.stat().st_size:
                    self._path.unlink()

    def append(self, names: list[str]) -> None:
        if names:
            with self._path.open("ab") as file:  # the last line may have been cut
                file.write(b"\n" + _encoder.encode_lines([self[name] for name in names]))
