"""The file that a collection's captions go into: one line a photograph, as JSON Lines or CSV.

It is its own record of progress. Every row names the run that wrote it, so a rerun can tell its own
file from any other, and goes on after the last whole row.
"""

from __future__ import annotations

import codecs
import csv
import os
import re
import shutil
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tracecap.collection.ledger import Ledger, Stamp, stamp_of
from tracecap.collection.row_formats import FORMATS, is_cut_short
from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic, explaining_full_disk
from tracecap.files.locks import try_lock

_REWRITE_EVERY = 60  # seconds


def name_from(folder: Path, photograph: Path) -> Path:
    """The path from `folder` if the photograph is under it, or else from the root."""
    folder, photograph = (Path(os.path.abspath(each)) for each in (folder, photograph))  # noqa: PTH100
    return photograph.relative_to(folder) if photograph.is_relative_to(folder) else photograph


@contextmanager
def open_captions(path: Path, run: str) -> Iterator[CaptionFile]:
    """A new file, or one that `run` began. A new one that gets no row is removed again."""
    if path.suffix.lower() not in FORMATS:
        raise TracecapError(f"{path} must end in .csv or .jsonl, which chooses the format.")
    if (existed := os.path.lexists(path)) and not path.is_file():
        raise TracecapError(f"{path} is not a regular file. Name another --output.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with explaining_full_disk(path), path.open("a+b") as file:
        if not (try_lock(file) and os.path.samestat(os.fstat(file.fileno()), path.stat())):
            raise TracecapError(f"Another command is writing {path}. Wait, or name another file.")
        try:
            with closing(CaptionFile(path, file, run)) as captions:
                yield captions
        finally:
            if not existed and path.exists() and path.stat().st_size == 0:
                path.unlink()


class CaptionFile:
    def __init__(self, path: Path, file: BinaryIO, run: str) -> None:
        self._path, self._file, self._run = path, file, run
        self._format, self._ledger = FORMATS[path.suffix.lower()], Ledger(path.resolve())
        self._saved_ns, self._rewritten = path.stat().st_mtime_ns, time.monotonic()
        self._rows: dict[str, dict[bytes, bytes]] = {}  # by image: as we spell each, and as it is
        self._replacements: dict[bytes, bytes] = {}
        self._unproven = b""  # all that the file holds, if that may be a row of ours, cut short
        self.due: dict[Path, tuple[str, Stamp, list[bytes]]] = {}
        """Photographs that need a row: each one's name, stamp and outdated rows."""
        self.replaced_at: dict[Path, float] = {}
        self.corrected: list[Path] = []
        """Replaced, but with a row that may be a person's work."""
        self.doubtful: list[Path] = []
        """Newer than the file, and unknown to its ledger."""
        self._read()

    def review(self, photographs: Iterable[Path]) -> None:
        """Compare each with its rows, by whatever path it is given."""
        folder, listed = self._path.absolute().parent, False
        places = cache(lambda: {_place(folder / name): name for name in self._rows})  # slow
        for path in photographs:
            name = self._format.written(str(name_from(folder, path)))
            if name in self._rows or (name := places().get(_place(path), name)) in self._rows:
                listed = True
                self._review(path, name)
            else:
                self.due[path] = name, stamp_of(path), []
        if self._rows and not listed and not any(map(os.path.exists, places())):
            raise TracecapError(
                f"No photograph that {self._path} lists, such as {min(self._rows)}, is there any "
                "more, so each would get a second row. Move them back, or name another --output."
            )

    def first(self) -> list[Path]:
        """The photograph to caption before all others, if its row is to prove the file ours."""
        if not self._unproven:
            return []
        for path, (name, _, _) in self.due.items():
            start = self._format.encode(name, "@", [], self._run).rpartition(b"@")[0]
            if start.startswith(self._unproven[: len(start)]):
                return [path]
        raise self._foreign(1)

    def add(self, photograph: Path, caption: str, labels: list[str]) -> None:
        """The row of one that is `due`, in place of an outdated one or else at the end."""
        name, stamp, outdated = self.due[photograph]
        row = self._format.encode(name, caption, labels, self._run)
        if not row.startswith(self._unproven):
            raise self._foreign(1)
        self._ledger.add(name, photograph, row, stamp)
        self._replacements |= dict.fromkeys(outdated, row)
        if self._unproven:
            self._file.seek(self._file.truncate(0))
            self._unproven = b""
        if not outdated:
            self._file.write(row if self._file.tell() else self._format.header + row)
            self._file.flush()
        if time.monotonic() - self._rewritten > _REWRITE_EVERY:
            self._rewrite()

    def close(self) -> None:
        self._rewrite()
        with self._file:
            os.fsync(self._file.fileno())

    def _review(self, path: Path, name: str) -> None:
        rows, stamp = self._rows[name], stamp_of(path)
        if stamp and not self._ledger[name].digest and stamp[1] > self._saved_ns:
            self.doubtful.append(path)
        outdated = self._ledger.outdated(name, path, rows)
        self.replaced_at[path] = self._ledger[name].replaced_at
        if not all(outdated.values()):
            self.corrected.append(path)
        if ours := [rows[row] for row, by_model in outdated.items() if by_model]:
            self.due[path] = name, stamp, ours

    def _rewrite(self) -> None:
        """The file is read again by its name, since a person may have saved it meanwhile."""
        new, self._replacements, self._rewritten = self._replacements, {}, time.monotonic()
        if not new:
            return
        with atomic(self._path.resolve()) as temporary:
            with self._path.open("rb") as old, temporary.open("wb") as copy:
                copy.writelines(new.get(line.rstrip(), line) for line in self._format.lines(old))
            shutil.copymode(self._path, temporary)
            try_lock(file := temporary.open("a+b"))  # before another command can find it
        self._file.close()
        self._file = file

    def _read(self) -> None:
        """Note the rows. The file changes only once all of it is known to be ours."""
        self._file.seek(0)
        lines, last = self._format.lines(self._file), b"\n"
        if (header := self._format.header) and _bare(last := next(lines, header)) != _bare(header):
            if not header.startswith(last):
                raise self._foreign(1)
            self._file.write(header.removeprefix(last))
            return
        for number, last in enumerate(lines, 2 if header else 1):
            try:
                self._note(last)
            except (ValueError, csv.Error, RecursionError):
                self._drop_cut_row(last, number)
                return
        if not last.endswith(b"\n"):
            self._file.write(b"\n" if last.endswith(b"\r") else self._format.row_end)

    def _note(self, line: bytes) -> None:
        if not line.strip(b", \t\r\n"):  # a spreadsheet saves a cleared row as commas
            return
        row = self._format.decode(line)
        if not re.fullmatch("run-[0-9a-f]{12}", row.run):
            raise ValueError
        if row.run != self._run:
            raise TracecapError(
                f"{self._path} holds the captions of {row.run}, and these would be of {self._run}: "
                "the weights, the decode settings, the trace, the boxes or the word list differ. "
                "Name another --output."
            )
        self._rows.setdefault(row.image, {})[row.line] = line.rstrip()

    def _drop_cut_row(self, line: bytes, number: int) -> None:
        start = line.rstrip(b"\0")  # a power cut can leave zeros where the rest would have been
        if not is_cut_short(start, self._format.layout, self._run):
            raise self._foreign(number) from None
        if self._rows or self._format.header or (start and self._ledger.has_row(start)):
            self._file.seek(self._file.truncate(self._file.tell() - len(line)))
        elif start:
            self._unproven = start
        else:
            raise self._foreign(number) from None

    def _foreign(self, row: int) -> TracecapError:
        return TracecapError(
            f"{self._path} exists, and its row {row} is not as `caption` writes it. It is "
            "another file, or was saved with other columns, separators or encoding, and is "
            "untouched. Save it as it was, in UTF-8, or name a new --output."
        )


def _bare(header: bytes) -> bytes:
    """Without what an editor may change in saving it."""
    return header.removeprefix(codecs.BOM_UTF8).replace(b'"', b"").strip().rstrip(b",")


def _place(photograph: Path) -> str:
    """The same for every path to a photograph. A link under another name is another one."""
    path = photograph.parent.resolve() / photograph.name
    return unicodedata.normalize("NFC", str(path))  # macOS decomposes accents
