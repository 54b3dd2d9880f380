"""Plain captions in CSV or TSV, as narrative records without traces."""

from __future__ import annotations

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from tracecap.errors import BadRecord
from tracecap.files.text import bounded_lines, open_text
from tracecap.pipeline.execution.report import NOT_DESCRIBED
from tracecap.pipeline.readers.annotations.captions import Record
from tracecap.pipeline.readers.annotations.columns import FILE_NAME, Columns, find_columns
from tracecap.store.image_ids import image_id

MAX_ROW_CHARACTERS = 1 << 17  # the csv module's own limit on a cell

_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_SAMPLE_ROWS = 200


def table_records(path: Path) -> Iterator[Record]:
    """One for each row, which is None for titles, headers and empty rows."""
    columns = _columns(path)
    namesakes = _namesakes(_records(path, columns))
    for record in _records(path, columns):
        if isinstance(record, dict) and (both := namesakes.get(image_id(record["image_id"]))):
            advice = "Photographs are matched by name alone, so rename one."
            yield BadRecord("one name in two folders", f"the table has {both}. {advice}")
        else:
            yield record


def _namesakes(records: Iterable[Record]) -> dict[str, str]:
    """The ids that rows place in different folders, each with two of its paths."""
    first: dict[str, str] = {}
    found = {}
    for path in (record["image_id"] for record in records if isinstance(record, dict)):
        if folders := _folders(path):
            other = first.setdefault(image := image_id(path), path)
            if any(a != b for a, b in zip(folders, _folders(other), strict=False)):
                found[image] = f"{other} and {path}"
    return found


def _folders(path: str) -> list[str]:
    """Innermost first, so that a longer path to the same folder agrees with a shorter one."""
    return [part for part in re.split(r"[/\\]", path.casefold())[-2::-1] if part.strip(".")]


def _records(path: Path, columns: Columns) -> Iterator[Record]:
    above = []
    with open_text(path) as file:
        for number, row in enumerate(
            _rows(bounded_lines(file, MAX_ROW_CHARACTERS), columns.delimiter)
        ):
            if number < columns.first_row:
                above.append(row)
            if isinstance(row, BadRecord):
                yield row
            else:  # joined files repeat their header
                yield _record(row, columns) if any(row) and row not in above else None


def _columns(path: Path) -> Columns:
    with open_text(path) as file:
        lines = list(islice(bounded_lines(file, MAX_ROW_CHARACTERS), _SAMPLE_ROWS))
    declared = _DECLARED.fullmatch(lines[0] or "")
    readings = {
        delimiter: [row if isinstance(row, list) else [] for row in _rows(lines, delimiter)]
        for delimiter in (declared[1] if declared else _DELIMITERS)
    }
    return find_columns(path, readings)


def _record(row: list[str], columns: Columns) -> Record:
    if any(row[columns.width :]):
        return BadRecord(
            "too many cells",
            f"the row has {len(row)} and the table {columns.width}. "
            f"Put quotes around a caption that holds {columns.delimiter!r}.",
        )
    cells = row + [""] * (columns.width - len(row))
    if cells[columns.image] and not cells[columns.caption]:
        return BadRecord(NOT_DESCRIBED, "the caption's cell is empty.")
    name = FILE_NAME.fullmatch(cells[columns.image])
    record = {
        "image_id": name[1] if name else cells[columns.image],
        "caption": cells[columns.caption],
    }
    if columns.annotator is not None:
        record["annotator_id"] = cells[columns.annotator]
    return record


def _rows(lines: Iterable[str | None], delimiter: str) -> Iterator[list[str] | BadRecord]:
    """Like csv.reader, except that a stray quote spoils its own row and none after it."""
    source = iter(lines)
    ahead: deque[str | None] = deque()

    def remaining(taken: list[str | None]) -> Iterator[str]:
        while (line := ahead.popleft() if ahead else next(source, "")) != "":
            taken.append(line)
            if line is None or (len(taken) > 1 and _begins_row(line, delimiter)):
                return
            yield line

    while True:
        taken: list[str | None] = []
        try:
            cells = next(
                csv.reader(
                    remaining(taken), delimiter=delimiter, skipinitialspace=True, strict=True
                ),
                None,
            )
        except csv.Error:
            cells = None
        if not taken:
            return
        if cells is None:
            ahead.extendleft(reversed(taken[1:]))
            yield _unquoted(taken[0], delimiter)
        else:
            yield _trimmed(cells)


def _begins_row(line: str, delimiter: str) -> bool:
    first, found, _ = line.partition(delimiter)
    return bool(found and FILE_NAME.fullmatch(first))


def _unquoted(line: str | None, delimiter: str) -> list[str] | BadRecord:
    """A line that is not valid CSV, such as one whose caption merely begins with a quotation."""
    if line is None:
        return BadRecord("line too long", f"a row may have {MAX_ROW_CHARACTERS:,} characters.")
    if line.count('"') % 2:
        return BadRecord("unclosed quote", "close it, and double any quote within the caption.")
    padded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)
    try:
        cells = next(csv.reader([padded], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split(delimiter)
    return _trimmed(cells)


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip("\0\ufeff").strip() for cell in cells]
