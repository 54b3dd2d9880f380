"""Any annotation file as narrative records. Its format is told by its contents."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from tracecap.errors import BadRecord, TracecapError, name_items
from tracecap.files import text
from tracecap.pipeline.readers.annotations import records
from tracecap.pipeline.readers.annotations.entries import (
    AnnotationFile,
    Entry,
    Place,
    numbered,
    without_namesakes,
)
from tracecap.pipeline.readers.annotations.formats import workbooks
from tracecap.pipeline.readers.annotations.formats.json_layouts import Document
from tracecap.pipeline.readers.annotations.formats.json_records import Keys, is_narrative, is_record
from tracecap.pipeline.readers.annotations.formats.sidecars import open_sidecars, sidecars_under
from tracecap.pipeline.readers.annotations.formats.tables import open_csv
from tracecap.pipeline.readers.annotations.options import ReadingOptions

_LINES_TO_TRY = 20
_BLANK = " \t\r\n\ufeff"
_JSON = re.compile(r'((```|//).*\n)*+(\[\s*+([\[{"]|\]\s*+$|null|$)|\{\s*+(["}]|$))')


def open_annotations(path: Path, split: str | None, options: ReadingOptions) -> AnnotationFile:
    """`path` is a file, or a folder of sidecars. `split` None takes every split that it has."""
    file = _open(path, split, options)
    places = numbered(without_namesakes(file, lambda: _open(path, None, options)))
    return file._replace(places=_unless_empty(path, places))


def is_plain(path: Path, options: ReadingOptions) -> bool:
    """Whether the file already is uncompressed UTF-8 JSON Lines of narrative records."""
    if path.is_dir() or options.encoding or not text.is_plain_utf8(path):
        return False
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        if not (first := _first_lines(file, options)):
            return False
    return _needs_no_parsing(first, options) or all(
        isinstance(held.record, bytes)
        if isinstance(held, Entry)
        else held.reason == "line too long"
        for place in open_annotations(path, None, options).places
        for held in place
    )


def _open(path: Path, split: str | None, options: ReadingOptions) -> AnnotationFile:
    if path.is_dir():
        texts, rest = sidecars_under(path)
        file = open_sidecars(path, texts, rest, options)
    elif text.head_of(path, 4) in workbooks.MAGIC:
        return workbooks.open_workbook(path, split, options)
    else:
        texts, file = [path], _open_text(path, split, options)
    pages = {each: text.guessed_encoding(each) for each in texts if not options.encoding}
    if guesses := [f"{each} as {page}" for each, page in pages.items() if page]:
        advice = "If letters come out wrong, name the right one with --encoding."
        file.notes.append(f"The encoding is a guess: reading {name_items(guesses, 3)}. {advice}")
    return file


def _open_text(path: Path, split: str | None, options: ReadingOptions) -> AnnotationFile:
    with text.open_text(path, options.encoding) as file:
        if not (head := file.read(1 << 20).lstrip(_BLANK)):
            raise TracecapError(f"{path} is empty, or is blank for its first million characters.")
        file.seek(0)
        first = _first_lines(file, options)
    if not first:
        is_json = _JSON.match(head) and not re.match(r'\[.*"\]\t\S', head)  # a list in a TSV's cell
        return Document(path, options).open(split) if is_json else open_csv(path, options)
    if _needs_no_parsing(first, options):
        return AnnotationFile("line", [], (_line(each, None) for each in _lines(path, options)))
    keys = Keys(path, filter(None, map(_load, _lines(path, options))), options)
    places = (_line(each, keys) for each in _lines(path, options))
    return AnnotationFile("line", [keys.columns.note()], places)


def _first_lines(file: TextIO, options: ReadingOptions) -> list[dict[str, Any]]:
    """The records among them, if it is JSON Lines. The very first may be the damaged one."""
    lines = (
        line.strip(_BLANK) for line in text.bounded_lines(file, records.MAX_LINE_BYTES) if line
    )
    first = list(islice(filter(None, lines), _LINES_TO_TRY))
    for line in first[:1]:
        if line.startswith("[") or (line.endswith(("{", "[", ",")) and '"image_id"' not in line):
            return []
    return [record for record in map(_load, first) if record and is_record(record, options)]


def _needs_no_parsing(first: list[dict[str, Any]], options: ReadingOptions) -> bool:
    """Traces come by the gigabyte, and are left to the workers."""
    bare = all(re.fullmatch(r"[^/\\]+", str(record.get("image_id", ""))) for record in first)
    chosen = options.image_column or options.caption_column
    return bare and not chosen and any(map(is_narrative, first))


def _lines(path: Path, options: ReadingOptions) -> Iterator[str | None]:
    with text.open_text(path, options.encoding) as file:
        for line in text.bounded_lines(file, records.MAX_LINE_BYTES):
            yield line and line.strip(_BLANK)


def _line(line: str | None, keys: Keys | None) -> Place:
    """A line that needs no change keeps its bytes, by which its shard is named."""
    if not line:
        return [records.too_long()] if line is None else []
    if not (keys and (record := _load(line))):
        return [Entry(text.utf8(line))]
    match place := keys.read(record):
        case [Entry() as entry] if entry.record == record and not entry.numbered:
            return [entry._replace(record=text.utf8(line))]
    return place


def _load(line: str | None) -> dict[str, Any] | None:
    with suppress(BadRecord):
        if line and line.startswith("{"):
            return records.load(line.encode(errors="backslashreplace"))
    return None


def _unless_empty(path: Path, places: Iterator[Place]) -> Iterator[Place]:
    is_empty = True
    for place in places:
        is_empty = is_empty and not place
        yield place
    if is_empty:
        raise TracecapError(f"{path} holds no captions.")
