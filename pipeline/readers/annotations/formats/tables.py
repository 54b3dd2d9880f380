"""Plain captions in rows, from CSV, TSV or a workbook's sheet."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.text import bounded_lines, open_text
from tracecap.pipeline.readers.annotations.entries import AnnotationFile, Place
from tracecap.pipeline.readers.annotations.formats.columns import (
    FILE_NAME,
    ID,
    SAMPLE_ROWS,
    SUFFIX,
    Columns,
    Rows,
    mostly,
    names_caption,
    names_image,
)
from tracecap.pipeline.readers.annotations.options import ReadingOptions

MAX_ROW_CHARACTERS = 1 << 17  # the csv module's own limit on a cell
MAX_ROW_LINES = 1000

_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
# Only what ends a line's first cell or a file's name can be the delimiter, or a tab.
_CANDIDATE = re.compile(
    rf'(?:^(?:"[^"]*+"|[^\t;,|\n])*+|(?:{SUFFIX})"?|(?=\t))([\t;,|])', re.M | re.I
)
_SENTENCE = re.compile(r"(\S+\s+){2}.*[.!]")
_LOWER_CASE_WORDS = re.compile(r"(?!not? |date )[a-z]+( [a-z]+)+\.?")  # "not known" is a year's
# A path that a tab follows is one cell, whatever it holds: `caption` prints its lines so.
_WORDS = re.compile(rf'^[^\t\n]*(?:{SUFFIX})(?=\t)|(?:"[^"\n]*+"|, |[^\t;,|\n])++', re.M | re.I)


class Row(NamedTuple):
    cells: list[str]
    line: str = ""
    """As it was typed, if it was."""


class Head(NamedTuple):
    above: Rows
    """The rows before the data."""
    header: list[str]
    sample: Rows
    rows: Iterator[Row | BadRecord]
    """All of them, from the first."""


def open_csv(path: Path, options: ReadingOptions) -> AnnotationFile:
    rows, delimiter = csv_rows(path, options)
    return open_table(str(path), rows, options, delimiter)


def csv_rows(path: Path, options: ReadingOptions) -> tuple[Iterator[Row | BadRecord], str]:
    """And the delimiter."""
    lines = _lines(path, options)
    first = list(islice(lines, SAMPLE_ROWS))
    delimiter = _delimiter("".join(filter(None, first)))
    return _rows(chain(first, lines), delimiter), delimiter


def read_head(where: str, rows: Iterator[Row | BadRecord], options: ReadingOptions) -> Head:
    first = list(islice(rows, SAMPLE_ROWS))
    sample = [row.cells if isinstance(row, Row) else [] for row in first]
    start, header = _header(where, sample, options)
    data = [_padded(row, len(header)) for row in sample[start:] if any(row) and row != header]
    return Head(sample[:start], header, data, chain(first, rows))


def open_table(
    where: str, rows: Iterator[Row | BadRecord], options: ReadingOptions, delimiter: str = ""
) -> AnnotationFile:
    head = read_head(where, rows, options)
    columns = Columns(where, head.header, head.sample, options)
    if {"traces", "timedcaption"} & set(columns.names):
        raise TracecapError(
            f"{where}, row {len(head.above)}: traces and timings cannot be read from a table. "
            "Save it as JSON Lines (pandas: to_json(orient='records', lines=True))."
        )
    places: Iterator[Place] = (
        [row] if isinstance(row, BadRecord) else columns.read(row) if row else []
        for row in data_rows(head, columns, delimiter)
    )
    return AnnotationFile("row", [columns.note()], places)


def _header(where: str, rows: Rows, options: ReadingOptions) -> tuple[int, list[str]]:
    """The number of rows before the data, and the headers, which are empty if there are none."""
    filled = [row for row in rows if _is_filled(row)]
    heads = [row for row in filled if not any(map(FILE_NAME.fullmatch, row))]
    has_image = [row for row in heads if any(names_image(cell, options) for cell in row if cell)]
    has_caption = [
        row for row in heads if any(names_caption(cell, options) for cell in row if cell)
    ]
    if header := next((row for row in has_image if row in has_caption), None):
        return rows.index(header) + 1, header
    if not filled or 2 * len(filled) < sum(map(any, rows[1:])):
        raise TracecapError(
            f"{where} is neither JSON nor a table of file names and captions. If it is a table, "
            "add a header row with `file_name` and `caption`. If it is a sidecar, give its folder."
        )
    width = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    for pattern in (FILE_NAME, ID):
        for at in mostly(pattern, filled, width):
            start = rows.index(next(r for r in filled if pattern.fullmatch(_padded(r, width)[at])))
            while start and any(map(_SENTENCE.fullmatch, rows[start - 1][1:])):
                start -= 1  # a row whose id is amiss is no title
            above = next(filter(any, reversed(rows[:start])), [])
            is_header = len(above) >= width and sum(map(bool, above)) >= width - 1
            return start, above if is_header else [""] * width
    if filled[0] in has_image + has_caption:
        return rows.index(filled[0]) + 1, filled[0]
    return 0, [""] * width


def _is_filled(row: list[str]) -> bool:
    """Not a title. A file may lack its caption."""
    return sum(map(bool, row)) > 1 or (len(row) > 1 and any(map(FILE_NAME.fullmatch, row)))


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def data_rows(head: Head, columns: Columns, delimiter: str) -> Iterator[list[str] | BadRecord]:
    """Each row's cells, as many as there are columns. A blank row or a header has none."""
    width, mend = len(columns.names), f"Put quotes around a caption that holds {delimiter!r}."
    for row in head.rows:
        if isinstance(row, BadRecord):
            yield row
        elif not any(row.cells) or row.cells in head.above:  # joined files repeat their header
            yield []
        elif delimiter and any(row.cells[width:]):
            counts = f"the row has {len(row.cells)} and the table {width}."
            yield BadRecord("too many cells", f"{counts} {mend}")
        elif delimiter in (",", ";") and _runs_on(row, columns, delimiter):
            yield BadRecord("unquoted comma", f"the caption runs into the next cell. {mend}")
        else:
            yield _padded(row.cells, width)


def _runs_on(row: Row, columns: Columns, delimiter: str) -> bool:
    """Whether a caption that was typed without quotes goes on after a delimiter."""
    for at in columns.captions:
        caption, after = _padded(row.cells[at:], 2)
        if at + 1 == columns.image or not caption or not any(map(str.isalpha, after)):
            continue
        is_open, is_lower = caption[-1] not in ".!?", after[0].islower()
        typed = f"{caption}{delimiter} {after}" in row.line and (is_open or is_lower)
        if typed and f"{delimiter} {caption}" not in row.line:
            return True
        ends_it = at in columns.stopped and is_lower and re.search(r" \w+\.$", after)
        misplaced = at + 1 in columns.numeric and _LOWER_CASE_WORDS.fullmatch(after)
        thousands = re.search(
            rf"\d{delimiter}\d{{3}} [a-z]", f"{caption[-1]}{delimiter}{after[:5]}"
        )
        if (
            is_open
            and not (columns.named or '"' in row.line)
            and (ends_it or misplaced or thousands)
        ):
            return True
    return False


def _lines(path: Path, options: ReadingOptions) -> Iterator[str | None]:
    with open_text(path, options.encoding) as file:
        yield from bounded_lines(file, MAX_ROW_CHARACTERS)


def _delimiter(sample: str) -> str:
    """clevercsv sees no words: it takes their commas for delimiters, and stalls on a long one."""
    import clevercsv  # a quarter of a second, which only tables should cost

    if declared := _DECLARED.match(sample):
        return declared[1]
    marks = _WORDS.sub("a", sample)[:MAX_ROW_CHARACTERS]
    dialect = clevercsv.Detector().detect(marks, set(_CANDIDATE.findall(sample)))
    return (dialect and dialect.delimiter) or ","


def _rows(source: Iterator[str | None], delimiter: str) -> Iterator[Row | BadRecord]:
    """Like csv.reader, except that a stray quote spoils its own row and none after it."""
    ahead: deque[str | None] = deque()

    def remaining(taken: list[str | None]) -> Iterator[str]:
        while (line := ahead.popleft() if ahead else next(source, "")) != "":
            taken.append(line)
            if line is None or (len(taken) > 1 and _is_apart(taken[0] or "", line, delimiter)):
                return
            yield line

    while True:
        taken: list[str | None] = []
        cells = _cells(islice(remaining(taken), MAX_ROW_LINES), delimiter)
        if not taken:
            return
        if cells is None:
            ahead.extendleft(reversed(taken[1:]))
        yield _unquoted(taken[0], delimiter) if cells is None else _row(cells, taken[0] or "")


def _cells(lines: Iterator[str], delimiter: str) -> list[str] | None:
    try:
        return next(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), None
        )
    except csv.Error:
        return None


def _is_apart(opened: str, line: str, delimiter: str) -> bool:
    """Whether `line` is a row of its own, although the line `opened` left a quote open."""
    if opened.startswith('"') and any(map(FILE_NAME.fullmatch, opened.strip().split("\t")[1:])):
        return True
    first, found, _ = line.partition(delimiter)
    return bool(found and (FILE_NAME.fullmatch(first) or (found == "\t" and '"' not in first)))


def _unquoted(line: str | None, delimiter: str) -> Row | BadRecord:
    """A line that is not valid CSV, such as one whose caption merely begins with a quotation."""
    if line is None:
        return BadRecord("line too long", f"a row may have {MAX_ROW_CHARACTERS:,} characters.")
    if line.count('"') % 2 and delimiter != "\t":  # most writers of TSV quote nothing
        return BadRecord("unclosed quote", "close it, and double any quote within the caption.")
    padded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)
    return _row(_cells(iter([padded]), delimiter) or line.split(delimiter), line)


def _row(cells: list[str], line: str) -> Row:
    return Row([cell.strip("\0\ufeff").strip() for cell in cells], line)
