"""Plain captions in the sheets of an .xlsx, .xls or .ods workbook."""

import json
import subprocess
import sys
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.pipeline.readers.annotations.entries import AnnotationFile, Place, entry_of
from tracecap.pipeline.readers.annotations.formats.columns import FILE_NAME, ID
from tracecap.pipeline.readers.annotations.formats.tables import Row, open_table
from tracecap.pipeline.readers.annotations.options import ReadingOptions

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_BYTES, MAX_SECONDS = 1 << 30, 30

# calamine lays a sheet out whole, and aborts the process if a far corner makes that too large.
_READER = f"""
import json, resource, sys, python_calamine as calamine
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, ({MAX_BYTES}, {MAX_BYTES}))
book = calamine.load_workbook(open(sys.argv[1], "rb"))
shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
print(json.dumps({{n: book.get_sheet_by_name(n).to_python(False) for n in shown}}, default=str))
"""


def open_workbook(path: Path, split: str | None, options: ReadingOptions) -> AnnotationFile:
    """The sheet that is named as the split is, or else each one that lists photographs."""
    sheets = sheets_of(path)
    sheets = {name: rows for name, rows in sheets.items() if name.lower() == split} or sheets
    places: list[Place] = []
    notes = []
    for name, rows in sheets.items():
        where = f"{path}, sheet '{name}'"
        try:
            table = open_table(where, iter(rows), options)
            found = list(table.places)
            if len(sheets) > 1 and not options.image_column and not any(map(_is_picture, found)):
                raise TracecapError(f"{where} has no file names or ids. Give --image-column.")
        except TracecapError as error:
            notes.append(f"Not read: {error}")
            continue
        counted = f" Its rows count from {len(places) + 1}." if places else ""
        notes.append(table.notes[0] + counted)
        places += found
    if not places:
        raise TracecapError("\n".join([f"{path} gives no captions.", *notes]))
    return AnnotationFile("row", notes, iter(places))


def _is_picture(place: Place) -> bool:
    """A sheet that explains the others may have names and descriptions too."""
    paths = [entry.path for entry in map(entry_of, place) if entry]
    return any(FILE_NAME.fullmatch(path) or ID.fullmatch(path.split("/")[-1]) for path in paths)


def sheets_of(path: Path) -> dict[str, list[Row]]:
    """Those that are shown, and not empty."""
    command = [sys.executable, "-P", "-c", _READER, str(path)]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=MAX_SECONDS)
    except subprocess.SubprocessError:
        raise TracecapError(
            f"{path} is no workbook (.xlsx, .xls, .ods), or is damaged, has a password, or is over "
            f"the limit of {MAX_BYTES >> 30} GiB and {MAX_SECONDS} seconds. Save it as CSV."
        ) from None
    sheets = json.loads(done.stdout).items()
    return {name: [Row([*map(_text, row)]) for row in rows] for name, rows in sheets if rows}


def _text(cell: object) -> str:
    """Numbers are floats, which keep 15 digits of an id."""
    return f"{cell:.15G}" if isinstance(cell, float) else str(cell).strip()
