"""A catalogue's file as rows, in CSV or JSON Lines. A row that is left alone keeps its bytes."""

import codecs
import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import regex

from tracecap.collection.cells import guarded, spelt_name, text_of, unguarded
from tracecap.errors import TracecapError

FIRST_COLUMNS = ("image", "caption", "labels", "run")
OWN_COLUMNS = (*FIRST_COLUMNS, "source", "keywords", "regions")
RUN = re.compile("run-[0-9a-f]{12}")

_LINES_ABOVE_HEADER = 50
_LONGEST_ROW = 1 << 20


@dataclass(eq=False, slots=True)
class Row:
    cells: dict[str, Any]
    """By column, as the file spells them."""
    number: int = 0
    line: str | None = None
    """As the file has it. None once a cell has changed."""


class Table(ABC):
    layout: str
    """A row as it was spelt by the versions that appended to the file, and so could cut one."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.rows = path, list[Row]()
        self.columns = dict(zip(FIRST_COLUMNS, FIRST_COLUMNS, strict=True))
        """Each one's header. They differ where a header is blank, repeated or capitalised."""
        self.cut = ""
        """What a kill left of the last row. It is none of `rows`."""
        self.ends_early = False
        self._read(text)

    def text(self, row: Row, column: str) -> str:
        return text_of(row.cells.get(column))

    def set(self, row: Row, column: str, value: Any) -> None:
        self.add_column(column)
        row.cells[column], row.line = value, None

    def add_column(self, column: str) -> None:
        self.columns.setdefault(column, column)

    def append(self, image: str) -> Row:
        self.rows.append(row := Row({}))
        for column, value in zip(FIRST_COLUMNS, (image, "", [], ""), strict=True):
            if column in self.columns:
                self.set(row, column, value)
        return row

    def name(self, path: str) -> str:
        return path

    def line(self, row: Row) -> str:
        row.line = row.line or self._spell(row)
        return row.line

    @abstractmethod
    def encode(self) -> bytes: ...

    @abstractmethod
    def _read(self, text: str) -> None: ...

    @abstractmethod
    def _spell(self, row: Row) -> str: ...

    def _without_cut_row(self, text: str) -> str:
        whole, newline, last = text.rpartition("\n")
        start = last.rstrip("\0")  # a power cut can leave zeros where the rest would have been
        layout = self.layout.replace("RUN", RUN.pattern)
        found = len(start) < _LONGEST_ROW and regex.fullmatch(layout, start, partial=True)
        if not found or not (start or whole):
            return text
        self.ends_early = bool(last)
        if not found.partial:
            return whole + newline + start
        self.cut = re.sub("[\udc80-\udcff]+$", "", start)  # or within a character
        return whole + newline

    def _unreadable(self, number: int, why: str) -> TracecapError:
        return TracecapError(
            f"{self.path}: row {number} is not as `caption` writes it. {why} The file is untouched."
        )


class JsonLines(Table):
    layout = r'\{"image": S, "caption": S, "labels": \[(S(, S)*)?\], "run": "RUN"\}'.replace(
        "S", r'"([^"\\\n]|\\.)*"'
    )

    def encode(self) -> bytes:
        # A byte of a file name that is not UTF-8 becomes an escape, which JSON reads back.
        return "".join(map(self.line, self.rows)).encode(errors="backslashreplace")

    def _read(self, text: str) -> None:
        for number, line in enumerate(io.StringIO(self._without_cut_row(text), ""), 1):
            cells = self._record(line, number) if line.strip() else {}
            self.rows.append(Row(cells, number, _ended(line, "\n")))
            self.columns |= {key: key for key in cells}

    def _record(self, line: str, number: int) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            match record := json.loads(line):
                case {"image": str(), "caption": str() | None}:
                    return record
        raise self._unreadable(number, "It is no JSON object with an image and a caption.")

    def _spell(self, row: Row) -> str:
        return f"{json.dumps(row.cells, ensure_ascii=False)}\n"


class Csv(Table):
    layout = r'("([^"\r\n]|"")*",){3}"RUN"'
    _FIRST_HEADER = ",".join(FIRST_COLUMNS) + "\r\n"
    _header: str | None
    """As the file has it. None once a column is added."""

    def text(self, row: Row, column: str) -> str:
        return unguarded(row.cells.get(column, ""))

    def set(self, row: Row, column: str, value: Any) -> None:
        super().set(row, column, guarded(text_of(value)))

    def add_column(self, column: str) -> None:
        if column not in self.columns:
            self.columns[column], self._header = guarded(column), None
            for row in self.rows:
                row.line = None

    def name(self, path: str) -> str:
        return spelt_name(path)

    def encode(self) -> bytes:
        header = self._header or self._joined([*self.columns.values()], quoted=False)
        text = "".join([self._above, header, *map(self.line, self.rows)])
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        return codecs.BOM_UTF8 + text.encode(errors="surrogateescape")

    def _read(self, text: str) -> None:
        self._above, self._delimiter = "", ","
        self._header = None
        if self._FIRST_HEADER.startswith(text):
            return
        if text.startswith(self._FIRST_HEADER):
            text = self._without_cut_row(text)
            self.ends_early |= text.endswith("\r")
        lines = io.StringIO(text, "")
        above = self._read_header(lines)
        for number, cells, line in self._records(lines, above + 2):
            for place in range(len(self.columns), len(cells)):
                self.columns[f"column {place + 1}"] = ""
            row = Row(dict(zip(self.columns, cells, strict=False)), number, _ended(line, "\r\n"))
            self._check(row)
            self.rows.append(row)

    def _read_header(self, lines: Iterator[str]) -> int:
        """It shows the delimiter. Returns the number of lines above it, such as a title."""
        for above, line in enumerate(islice(lines, _LINES_ABOVE_HEADER)):
            for self._delimiter in ",;\t|":
                with suppress(csv.Error):
                    headers = next(self._reader(iter([line])), [])
                    if {"image", "caption"} <= {each.strip().lower() for each in headers}:
                        self.columns, self._header = _columns(headers), _ended(line, "\r\n")
                        return above
            self._above += line
        raise self._unreadable(1, "No header has the columns `image` and `caption`.")

    def _records(self, lines: Iterator[str], number: int) -> Iterator[tuple[int, list[str], str]]:
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        try:
            for cells in self._reader(taking()):
                yield number, cells, "".join(taken)
                taken.clear()
                number += 1
        except csv.Error as error:
            mend = "Close each cell's quotes, and double any quote within it."
            raise self._unreadable(number, f"It is not valid CSV: {error}. {mend}") from None

    def _check(self, row: Row) -> None:
        """A run's name in another column shows that the cells have slipped."""
        if "run" not in self.columns or RUN.fullmatch(row.cells.get("run", "")):
            return
        if RUN.search(row.cells.get("image", "")):
            why = "All of it is in one cell: the spreadsheet expected another separator."
            raise self._unreadable(row.number, f"{why} Split it with Text to Columns.")
        if any(map(RUN.fullmatch, row.cells.values())):
            why = f"Its cells have shifted. Put quotes around text that holds {self._delimiter!r}."
            raise self._unreadable(row.number, why)

    def _reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _spell(self, row: Row) -> str:
        return self._joined([row.cells.get(column, "") for column in self.columns], quoted=True)

    def _joined(self, cells: list[str], *, quoted: bool) -> str:
        quoting: Any = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter, quoting=quoting).writerow(cells)
        return line.getvalue()


FORMATS: dict[str, type[Table]] = {".csv": Csv, ".jsonl": JsonLines}


def _columns(headers: list[str]) -> dict[str, str]:
    """`Source` and `Keywords` are the archive's own, unless all the headers were capitalised."""
    names = [unguarded(each).strip() for each in headers]
    ours = FIRST_COLUMNS if "image" in names else OWN_COLUMNS
    columns: dict[str, str] = {}
    for place, (name, header) in enumerate(zip(names, headers, strict=True), 1):
        if name.lower() in ours and name.lower() not in (*names, *columns):
            name = name.lower()
        columns[name if name and name not in columns else f"column {place}"] = header
    return columns


def _ended(line: str, end: str) -> str:
    return line if line.endswith("\n") else line.removesuffix("\r") + end
