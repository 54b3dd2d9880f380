"""Narrative records with all their fields, each with a recording to be transcribed."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ijson
import msgspec

from tracecap.errors import BadRecord
from tracecap.files.digests import digest_of
from tracecap.files.text import bounded_lines, open_text, utf8
from tracecap.pipeline.readers.annotations import records
from tracecap.pipeline.readers.annotations.formats.json_values import parsed

Fields = dict[str, Any]
_DOCUMENT = re.compile(r'\s*(?:(\[)\s*(?:\{|\]\s*$)|\{\s*\n\s*")')  # an array, or indented


class Record(NamedTuple):
    place: str
    key: str
    """What tells it from the file's others, whatever its caption says."""
    fields: Fields
    line: bytes

    def text(self, name: str) -> str:
        """Raises BadRecord."""
        if not isinstance(value := self.fields.get(name) or "", str):
            raise BadRecord("wrong field", f"`{name}` is not text.")
        return value


def read_records(path: Path) -> Iterator[Record | tuple[str, BadRecord]]:
    """From JSON Lines, or JSON. What is no record comes as its place and its fault."""
    seen = Counter[str]()
    for place, line in _lines(path):
        try:
            fields = _fields(line)
        except BadRecord as problem:
            yield place, problem
            continue
        name = digest_of(*map(fields.get, ("image_id", "annotator_id", "voice_recording")))
        seen[name] += 1
        yield Record(place, f"{name} {seen[name]}", fields, line or b"")


def _lines(path: Path) -> Iterator[tuple[str, bytes | None]]:
    with open_text(path) as file:
        if document := _DOCUMENT.match(file.read(1024)):
            prefix, level = ("item", 1) if document[1] else ("", 0)
            for n, value in enumerate(parsed(path, None, ijson.items_coro, prefix, level=level), 1):
                yield f"{path}, record {n}", msgspec.json.encode(value)
            return
        file.seek(0)
        for n, line in enumerate(bounded_lines(file, records.MAX_LINE_BYTES), 1):
            if line is None or (line := line.strip().lstrip("\ufeff")):
                yield f"{path}, line {n}", utf8(line) if line else None


def _fields(line: bytes | None) -> Fields:
    if line is None:
        raise records.too_long()
    if not isinstance(fields := records.load(line), dict):
        raise BadRecord("wrong field", "it is not a JSON object.")
    try:
        msgspec.json.encode(fields)
    except UnicodeEncodeError:
        raise BadRecord("not UTF-8", "the text holds half of a surrogate pair.") from None
    return fields
