"""An archive's own terms for keywords, from a text file or a sheet."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from tracecap.collection.cells import words_in
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.text import head_of
from tracecap.pipeline.readers.annotations.formats import tables, workbooks
from tracecap.pipeline.readers.annotations.options import ReadingOptions

MAX_TERMS, MAX_CHARACTERS = 10_000, 100

_FORMAT = "Give a term on each line, or a sheet with a column headed Term."
_MOST_ROWS, _ROWS_ABOVE_HEADER = 1 << 20, 10
_HEADING = re.compile(
    r"(?i)((preferred|pref|subject|index|main)[ _]?)?"
    r"(term|keyword|subject|tag|word|label|heading|descriptor|concept|class|vocabulary)(e?s)?:?"
)
_BULLET = re.compile(r"^([-*•]|\d+[.)])\s+")

log = logging.getLogger(__name__)


def read_vocabulary(path: Path) -> tuple[str, ...]:
    """The column that is headed as one of terms. Without one, every cell is a term."""
    if head_of(path, 16).startswith(workbooks.MAGIC):
        sheets = [[row.cells for row in rows] for rows in workbooks.sheets_of(path).values()]
        rows = next(filter(_heading, sheets), sheets[0] if sheets else [])
        return checked_terms(_terms(rows, path), str(path))
    typed = list(islice(tables.csv_rows(path, ReadingOptions())[0], _MOST_ROWS))
    rows = []
    lines: list[list[str]] = []
    for number, row in enumerate(typed, 1):
        if isinstance(row, BadRecord):
            raise TracecapError(f"{path}, row {number}: {row}")
        if row.line.lstrip().startswith(("[", "{", "<")) and not any(lines):
            raise TracecapError(f"{path} is JSON, XML or rich text. {_FORMAT}")
        is_remark = row.line.lstrip('" ').startswith(("#", "sep="))
        rows.append([] if is_remark else row.cells)
        lines.append([] if is_remark else [*words_in(re.sub(r"[\t|]", ",", row.line))])
    return checked_terms(_terms(rows if _heading(rows) else lines, path), str(path))


def checked_terms(terms: Iterable[str], where: str) -> tuple[str, ...]:
    """Each once, as it was first spelt."""
    spelt: dict[str, str] = {}
    for term in (" ".join(each.split()) for each in terms):
        if len(term) > MAX_CHARACTERS:
            limit = f"is over the limit of {MAX_CHARACTERS} characters"
            raise TracecapError(f"{where}: '{term[:30]}...' {limit}. {_FORMAT}")
        if any(0xD800 <= ord(letter) <= 0xDFFF for letter in term):
            raise TracecapError(f"{where}: {term!a} is not valid text. Save it again as UTF-8.")
        if any(map(str.isalpha, term)):
            spelt.setdefault(term.casefold(), term)
    if not spelt:
        raise TracecapError(f"{where} lists no terms. {_FORMAT}")
    if len(spelt) > MAX_TERMS:
        raise TracecapError(f"{where} has over {MAX_TERMS:,} terms, the limit. Keep what is seen.")
    return tuple(spelt.values())


def _heading(rows: Sequence[list[str]]) -> tuple[int, int] | None:
    """Its row and column. Only a title may stand above it: "label" in a list is a term."""
    widths = [sum(map(bool, row)) for row in rows]
    filled = [number for number, width in enumerate(widths) if width]
    for count, number in enumerate(filled[:_ROWS_ABOVE_HEADER]):
        columns = [at for at, cell in enumerate(rows[number]) if _HEADING.fullmatch(cell)]
        is_wider = widths[number] > max(widths[:number], default=0)
        if number == filled[-1] and columns[:1] != [0]:
            break  # a list on one line
        if columns and (is_wider or (count < 3 and not widths[number - 1])):
            return number, columns[0]
    return None


def _terms(rows: Sequence[list[str]], path: Path) -> list[str]:
    if heading := _heading(rows):
        number, at = heading
        return [row[at] for row in rows[number + 1 :] if len(row) > at and row != rows[number]]
    worded = [[_BULLET.sub("", c) for c in row if any(map(str.isalpha, c))] for row in rows]
    several = [number for number, row in enumerate(worded) if len(row) > 1]
    if several and sum(map(bool, worded)) > 1:
        log.warning(
            f"{path}, row {several[0] + 1}, is read as {len(worded[several[0]])} terms. Put quotes "
            "around a term that holds a comma. If only one column has terms, head it Term."
        )
    return [cell for row in worded for cell in row]
