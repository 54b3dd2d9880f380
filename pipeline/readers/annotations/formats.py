"""Any annotation file as JSON Lines of narrative records, the one format that stages read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from tracecap.errors import BadRecord, TracecapError
from tracecap.files import text
from tracecap.files.patterns import expand
from tracecap.pipeline.readers.annotations import captions, records
from tracecap.pipeline.readers.annotations.captions import Record
from tracecap.pipeline.readers.annotations.json_stream import open_json
from tracecap.pipeline.readers.annotations.narratives import MAX_LINE_BYTES, refused_line
from tracecap.pipeline.readers.annotations.tables import table_records

__all__ = ["expand", "is_plain", "transcribe"]

_LINES_TO_TRY = 20
_BLANK = " \t\r\n\ufeff"


def is_plain(path: Path) -> bool:
    """Whether the file already is uncompressed UTF-8 JSON Lines of narrative records."""
    if not text.is_plain_utf8(path):
        return False
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        return _is_json_lines(text.bounded_lines(file, MAX_LINE_BYTES))


def transcribe(path: Path, split: str, out: BinaryIO) -> str:
    """Write the file to `out`, so that line N is its Nth row, record or the like. Return which."""
    unit, lines = _lines(path, split)
    is_empty = True
    for line in lines:
        out.write(line + b"\n")
        is_empty = is_empty and not line
    if is_empty:
        raise TracecapError(f"{path} holds no captions.")
    return unit


def _lines(path: Path, split: str) -> tuple[str, Iterator[bytes]]:
    with text.open_text(path) as file:
        if _is_json_lines(text.bounded_lines(file, MAX_LINE_BYTES)):
            return "line", _copied_lines(path)
    unit, found = _records(path, split)
    return unit, map(_as_line, found)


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


def _copied_lines(path: Path) -> Iterator[bytes]:
    with text.open_text(path) as file:
        for line in text.bounded_lines(file, MAX_LINE_BYTES):
            yield (
                refused_line(records.too_long()) if line is None else text.utf8(line.strip(_BLANK))
            )


def _records(path: Path, split: str) -> tuple[str, Iterator[Record]]:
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


def _as_line(record: Record) -> bytes:
    if record is None:
        return b""
    if isinstance(record, BadRecord):
        return refused_line(record)
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        return refused_line(BadRecord("not UTF-8", "it has a damaged character. Type it again."))
    except RecursionError:
        return refused_line(records.too_deep())
