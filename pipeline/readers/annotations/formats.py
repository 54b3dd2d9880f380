"""Any annotation file as JSON Lines of narrative records, the one format that stages read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec

from tracecap.errors import BadRecord, TracecapError
from tracecap.files import text
from tracecap.files.patterns import expand
from tracecap.pipeline.readers.annotations import captions, records
from tracecap.pipeline.readers.annotations.captions import Record
from tracecap.pipeline.readers.annotations.json_stream import open_json
from tracecap.pipeline.readers.annotations.narratives import MAX_LINE_BYTES, refused_line
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.pipeline.readers.annotations.tables import table_records

__all__ = ["AnnotationFile", "Entry", "expand", "is_plain", "open_annotations", "transcribe"]

_LINES_TO_TRY = 20
_BLANK = " \t\r\n\ufeff"


class Entry(NamedTuple):
    record: dict[str, Any] | bytes
    """A narrative record, or its line of JSON unparsed."""
    other_ids: tuple[str, ...] = ()
    split: str | None = None


class AnnotationFile(NamedTuple):
    unit: str
    notes: list[str]
    places: Iterator[list[Entry | BadRecord]]


def open_annotations(path: Path, split: str | None, options: ReadingOptions) -> AnnotationFile:
    with text.open_text(path) as file:
        is_lines = _is_json_lines(text.bounded_lines(file, MAX_LINE_BYTES))
    unit, found = ("line", _copied_lines(path)) if is_lines else _records(path, split)
    return AnnotationFile(unit, [], _places(path, found))


def _places(path: Path, found: Iterator[Record | bytes]) -> Iterator[list[Entry | BadRecord]]:
    is_empty = True
    for record in found:
        is_empty = is_empty and not record
        yield [_entry(record)] if record or record == {} else []
    if is_empty:
        raise TracecapError(f"{path} holds no captions.")


def is_plain(path: Path, options: ReadingOptions | None = None) -> bool:
    """Whether the file already is uncompressed UTF-8 JSON Lines of narrative records."""
    if path.is_dir() or not text.is_plain_utf8(path):
        return False
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        return _is_json_lines(text.bounded_lines(file, MAX_LINE_BYTES))


def transcribe(path: Path, split: str, out: BinaryIO) -> str:
    """Write the file to `out`, so that line N is its Nth row, record or the like. Return which."""
    file = open_annotations(path, split, ReadingOptions())
    for place in file.places:
        out.write(b"".join(map(_as_line, place)) + b"\n")
    return file.unit


def _is_json_lines(lines: Iterator[str | None]) -> bool:
    """Any of the first few lines may show it, since the very first may be the damaged one."""
    filled = (line.strip(_BLANK) for line in lines if line and line.strip(_BLANK))
    for number, line in enumerate(islice(filled, _LINES_TO_TRY)):
        opens_document = line.endswith(("{", "[", ",")) and '"image_id"' not in line
        if number == 0 and (line.startswith("[") or opens_document):
            return False
        if line.startswith("{") and line.endswith("}") and _is_narrative(line):
            return True
    return False


def _is_narrative(line: str) -> bool:
    try:
        record = records.load(line.encode(errors="replace"))
    except BadRecord:
        return False
    return isinstance(record.get("image_id"), str | int | float)


def _copied_lines(path: Path) -> Iterator[bytes | BadRecord]:
    with text.open_text(path) as file:
        for line in text.bounded_lines(file, MAX_LINE_BYTES):
            yield (records.too_long() if line is None else text.utf8(line.strip(_BLANK)))


def _records(path: Path, split: str | None) -> tuple[str, Iterator[Record]]:
    with open_json(path) as stream:
        opening = stream.peek()
    if not opening:
        raise TracecapError(f"{path} is empty.")
    if opening not in "[{":
        return "row", captions.numbered(table_records(path))
    if opening == "[" or not _is_collection(path):
        return "record", _json_records(path)
    match next(captions.array_under(path, "images"), None):
        case {"sentences": _}:
            return "sentence", captions.numbered(captions.karpathy_records(path, split))
    return "annotation", captions.numbered(captions.coco_records(path))


def _is_collection(path: Path) -> bool:
    """Whether the file's first object is COCO's or Karpathy's whole set, or else one narrative."""
    with open_json(path) as stream:
        for key in stream.keys():  # noqa: SIM118
            if key in ("images", "annotations") and stream.peek() == "[":
                return True
            if key == "image_id" and stream.peek() not in "[{":
                return False
            stream.skip()
    raise TracecapError(
        f"{path} is JSON, but neither narrative records with an `image_id`, nor COCO captions, nor "
        "a Karpathy split. From pandas, save with to_json(orient='records', lines=True)."
    )


def _json_records(path: Path) -> Iterator[Record]:
    with open_json(path) as stream:
        while opening := stream.peek():
            for value in stream.items() if opening == "[" else [stream.value()]:
                is_record = isinstance(value, dict)
                yield value if is_record else BadRecord("wrong field", "it is not a JSON object.")


def _entry(record: Any) -> Entry | BadRecord:
    if isinstance(record, BadRecord):
        return record
    try:
        if isinstance(record, dict):
            msgspec.json.encode(record)
    except UnicodeEncodeError:
        return BadRecord("not UTF-8", "it has a damaged character. Type it again.")
    except RecursionError:
        return records.too_deep()
    return Entry(record)


def _as_line(entry: Entry | BadRecord) -> bytes:
    if isinstance(entry, BadRecord):
        return refused_line(entry)
    return entry.record if isinstance(entry.record, bytes) else msgspec.json.encode(entry.record)
