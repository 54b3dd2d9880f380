"""The file that a collection's captions go into: one line a photograph, as JSON Lines or CSV.

It is its own record of progress. Every row names the run that wrote it, so a rerun can tell its own
file from any other, and goes on after the last whole row.
"""

from __future__ import annotations

import codecs
import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tracecap.errors import TracecapError
from tracecap.files.atomic import explaining_full_disk
from tracecap.files.locks import try_lock

_LONGEST_ROW = 1 << 20  # bytes
_MOST_LINES = 100  # in a row
# A spreadsheet that is set to semicolons starts a cell after one, even within our quotes.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")
_OPEN_CELL = re.compile(rb'(?:(?:"(?:[^"]|"")*+"|(?!")[^,]*+),)*+"(?:[^"]|"")*+')
_RUN = "run-[0-9a-f]{12}"
_ROW_END = re.compile(rf'({_RUN}"}}|,"{_RUN}"|,{_RUN})\s*$'.encode())
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Row(NamedTuple):
    image: str
    caption: str
    labels: list[str]
    run: str


class _JsonLines:
    header, row_start, row_end = b"", b'{"image": "', b"\n"

    def encode(self, row: Row) -> bytes:
        # A byte of a file name that is not UTF-8 becomes an escape, which JSON reads back.
        text = json.dumps(row._asdict(), ensure_ascii=False)
        return f"{text}\n".encode(errors="backslashreplace")

    def decode(self, line: str) -> tuple[str, str]:
        match json.loads(line):
            case {"image": str(image), "caption": _, "labels": _, "run": str(run)}:
                return image, run
        raise ValueError

    def goes_on(self, line: bytes) -> bool:
        return False

    def written(self, name: str) -> str:
        return name


class _Csv:
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    header = codecs.BOM_UTF8 + f"{','.join(Row._fields)}\r\n".encode()
    row_start, row_end = b'"', b"\r\n"

    def encode(self, row: Row) -> bytes:
        cells = (self.written(row.image), _cell(row.caption), _cell(", ".join(row.labels)), row.run)
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
        return line.getvalue().encode()

    def decode(self, line: str) -> tuple[str, str]:
        [[image, _, _, run, *added]] = csv.reader([line], strict=True)
        if any(added):
            raise ValueError
        return image, run

    def goes_on(self, line: bytes) -> bool:
        """Whether it ends within a quoted cell, as a correction of several lines does."""
        return _OPEN_CELL.fullmatch(line) is not None

    def written(self, name: str) -> str:
        return _cell(f"./{name}" if _FORMULA.match(name) else name)  # still the file's path


_FORMATS: dict[str, _JsonLines | _Csv] = {".jsonl": _JsonLines(), ".csv": _Csv()}


def _cell(text: str) -> str:
    """Text on one line that no spreadsheet takes for a formula."""
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return _FORMULA.sub("'", _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))


def name_from(folder: Path, photograph: Path) -> Path:
    """The path from `folder` if the photograph is under it, or else from the root."""
    folder, photograph = (Path(os.path.abspath(each)) for each in (folder, photograph))  # noqa: PTH100
    return photograph.relative_to(folder) if photograph.is_relative_to(folder) else photograph


@contextmanager
def open_captions(path: Path, run: str) -> Iterator[CaptionFile]:
    """A new file, or one that `run` began. A new one that gets no row is removed again."""
    if path.suffix.lower() not in _FORMATS:
        raise TracecapError(f"{path} must end in .csv or .jsonl, which chooses the format.")
    if (existed := os.path.lexists(path)) and not path.is_file():
        raise TracecapError(f"{path} is not a regular file. Name another --output.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with explaining_full_disk(path), path.open("a+b") as file:
        if not try_lock(file):
            raise TracecapError(f"Another command is writing {path}. Wait, or name another file.")
        try:
            yield CaptionFile(path, file, run)
        finally:
            os.fsync(file.fileno())
            if not existed and os.fstat(file.fileno()).st_size == 0:
                path.unlink(missing_ok=True)


class CaptionFile:
    def __init__(self, path: Path, file: BinaryIO, run: str) -> None:
        self._path, self._file, self._run = path, file, run
        self._format = _FORMATS[path.suffix.lower()]
        self._names: set[str] = set()
        self._read()

    def unlisted(self, photographs: Sequence[Path]) -> set[Path]:
        """Those that have no row yet, by whatever path they are given."""
        places = {_place(self._path.parent / name) for name in self._names}
        named = (p for p in photographs if self._format.written(self._name(p)) not in self._names)
        new = {path for path in named if _place(path) not in places}
        if places and len(new) == len(photographs) and not any(map(os.path.exists, places)):
            raise TracecapError(
                f"No photograph that {self._path} lists, such as {min(self._names)}, is there any "
                "more, so each would get a second row. Move them back, or name another --output."
            )
        return new

    def add(self, photograph: Path, caption: str, labels: list[str]) -> None:
        row = self._format.encode(Row(self._name(photograph), caption, labels, self._run))
        self._file.write(row if self._file.tell() else self._format.header + row)
        self._file.flush()

    def _name(self, photograph: Path) -> str:
        return str(name_from(self._path.parent, photograph))

    def _read(self) -> None:
        """Note the rows. The file changes only once all of it is known to be ours."""
        self._file.seek(0)
        lines, last = iter(self._next_row, b""), b"\n"
        if (header := self._format.header) and _bare(last := next(lines, header)) != _bare(header):
            if not header.startswith(last):
                raise self._foreign(1)
            self._file.write(header.removeprefix(last))
            return
        for number, last in enumerate(lines, 2 if header else 1):
            try:
                self._note(last)
            except (ValueError, csv.Error, RecursionError):
                if not self._is_torn(last):
                    raise self._foreign(number) from None
                self._file.seek(self._file.truncate(self._file.tell() - len(last)))
                return
        if not last.endswith(b"\n"):
            self._file.write(b"\n" if last.endswith(b"\r") else self._format.row_end)

    def _next_row(self) -> bytes:
        row = self._file.readline(_LONGEST_ROW)
        for _ in range(_MOST_LINES - 1):
            if not self._format.goes_on(row):
                break
            row += self._file.readline(_LONGEST_ROW - len(row))
        return row

    def _note(self, line: bytes) -> None:
        if not line.strip(b", \t\r\n"):  # a spreadsheet saves a cleared row as commas
            return
        image, run = self._format.decode(line.decode("utf-8-sig"))
        if not re.fullmatch(_RUN, run):
            raise ValueError
        if run != self._run:
            raise TracecapError(
                f"{self._path} holds the captions of {run}, and these would be of {self._run}: "
                "the weights, the decode settings, the trace, the boxes or the word list differ. "
                "Name another --output."
            )
        self._names.add(image)

    def _is_torn(self, line: bytes) -> bool:
        """The start of a row of ours, at the end of a file of ours."""
        start = self._format.row_start
        unfinished = len(line) < _LONGEST_ROW and b"\n" not in line and not _ROW_END.search(line)
        is_ours = bool(self._names or self._format.header)
        return unfinished and is_ours and start.startswith(line.rstrip(b"\0")[: len(start)])

    def _foreign(self, row: int) -> TracecapError:
        return TracecapError(
            f"{self._path} exists, and its row {row} is not as `caption` writes it. It is "
            "another file, or was saved in another layout, and is untouched: name a new --output."
        )


def _bare(header: bytes) -> bytes:
    """Without what an editor may change in saving it."""
    return header.removeprefix(codecs.BOM_UTF8).replace(b'"', b"").strip().rstrip(b",")


def _place(photograph: Path) -> str:
    """The same for every path to a photograph. A link under another name is another one."""
    path = photograph.parent.resolve() / photograph.name
    return unicodedata.normalize("NFC", str(path))  # macOS decomposes accents
