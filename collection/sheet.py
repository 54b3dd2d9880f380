"""An archive's own sheet: what it already knows of its photographs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tracecap.collection.catalogue import MODEL, SOURCES
from tracecap.collection.tables import OWN_COLUMNS
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.text import guessed_encoding, head_of
from tracecap.pipeline.readers.annotations.entries import PLACEHOLDER
from tracecap.pipeline.readers.annotations.formats import tables, workbooks
from tracecap.pipeline.readers.annotations.formats.columns import Descriptions
from tracecap.pipeline.readers.annotations.options import ReadingOptions

MAX_ROWS = 1 << 20


class SheetRow(NamedTuple):
    where: str
    file: str
    folder: str
    """From a column that is named for folders."""
    cells: dict[str, str]
    """Those that are not empty, by the catalogue's column. The description is its `caption`."""


@dataclass
class Sheet:
    path: Path
    columns: dict[str, None] = field(default_factory=dict)
    """The catalogue's columns for all but the file's name and the description, in order."""
    rows: list[SheetRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """How it was read."""
    unread: list[str] = field(default_factory=list)
    """Each row that cannot be, and why."""


def read_sheet(path: Path, options: ReadingOptions) -> Sheet:
    """CSV, TSV, or every sheet of a workbook that lists photographs."""
    if len(options.caption_column) > 1:
        raise TracecapError("A photograph has one description. Give --caption-column once.")
    sheet = Sheet(path)
    if (head := head_of(path, 16)).startswith(workbooks.MAGIC):
        _read_workbook(sheet, options)
    elif head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"[{", b"[\n")):
        raise TracecapError(f"{path} is JSON. --known takes a table: save it as CSV or .xlsx.")
    else:
        _read_table(sheet, str(path), *tables.csv_rows(path, options), options)
        if not options.encoding and (page := guessed_encoding(path)):
            advice = "If letters come out wrong, name the right one with --encoding."
            sheet.notes.append(f"The encoding is a guess: reading {path} as {page}. {advice}")
    return sheet


def _read_workbook(sheet: Sheet, options: ReadingOptions) -> None:
    for name, rows in workbooks.sheets_of(sheet.path).items():
        try:
            _read_table(sheet, f"{sheet.path}, sheet '{name}'", iter(rows), "", options)
        except TracecapError as error:
            sheet.notes.append(f"Not read: {error}")
    if not sheet.rows:
        raise TracecapError("\n".join([f"{sheet.path} lists no photographs.", *sheet.notes]))


def _read_table(
    sheet: Sheet,
    where: str,
    rows: Iterator[tables.Row | BadRecord],
    delimiter: str,
    options: ReadingOptions,
) -> None:
    head = tables.read_head(where, rows, options)
    columns = Descriptions(where, head.header, head.sample, options)
    columns.captions = columns.captions[:1]
    sheet.notes.append(_note(where, head.header, columns))
    names, source = _names(head, columns), _source_column(head)
    for number, cells in enumerate(tables.data_rows(head, columns, delimiter), 1):
        if number > MAX_ROWS:
            raise TracecapError(f"{where} has over {MAX_ROWS:,} rows, the limit. Split it.")
        if isinstance(cells, BadRecord):
            sheet.unread.append(f"{where}, row {number}: {cells}")
        elif cells:
            filled = {name: cells[at] for at, name in names.items() if cells[at]}
            is_draft = source is not None and cells[source] == MODEL
            if is_draft or PLACEHOLDER.fullmatch(filled.get("caption", "")):
                filled.pop("caption", None)
            folder = cells[columns.folder[0]] if columns.folder else ""
            sheet.rows.append(
                SheetRow(f"{where}, row {number}", cells[columns.image], folder, filled)
            )
    used = {name for row in sheet.rows for name in row.cells}
    kept = (name for at, name in names.items() if head.header[at] or name in used)
    sheet.columns |= dict.fromkeys(name for name in kept if name != "caption")


def _names(head: tables.Head, columns: Descriptions) -> dict[int, str]:
    """The catalogue's column for each of the sheet's. Its `keywords` are the catalogue's too."""
    names, is_catalogue = dict.fromkeys(columns.captions, "caption"), _source_column(head)
    for at, header in enumerate(head.header):
        if at in (columns.image, *columns.captions):
            continue
        if header in OWN_COLUMNS and header != "keywords":
            if is_catalogue:
                continue
            header = f"{header} (sheet)"
        name = header or f"unnamed {at + 1}"
        names[at] = f"{name} ({at + 1})" if name in names.values() else name
    return names


def _source_column(head: tables.Head) -> int | None:
    """Only if the sheet is itself a catalogue, whose drafts are no descriptions."""
    at = head.header.index("source") if "source" in head.header else None
    return at if at and head.sample and all(row[at] in SOURCES for row in head.sample) else None


def _note(where: str, header: list[str], columns: Descriptions) -> str:
    image, *described = (
        f"'{header[at]}'" if header[at] else str(at + 1)
        for at in (columns.image, *columns.captions)
    )
    descriptions = f"described in column {described[0]}" if described else "described in none"
    return (
        f"{where}: the photographs are named in column {image}, and {descriptions}. "
        "--image-column and --caption-column name others."
    )
