"""A file's records, in pieces that workers can read side by side.

Plain JSON Lines are read where they lie. Any other file is read once, into scratch files.
"""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import xxhash

from tracecap.errors import BadRecord
from tracecap.files.atomic import write_bytes
from tracecap.pipeline.readers.annotations.entries import AnnotationFile, Entry
from tracecap.pipeline.readers.annotations.formats.json_values import DAMAGED
from tracecap.pipeline.readers.annotations.records import MAX_LINE_BYTES, too_long
from tracecap.pipeline.readers.pieces import Piece, lines_of
from tracecap.store.shards import Skip

Records = Iterator[tuple[int, bytes | BadRecord]]
"""Each record's place in its piece, from 0, and its JSON or why it has none."""
_Saved = list[tuple[int, bytes | Skip]]


def plain_records(path: Path, piece: Piece) -> Records:
    for number, line in enumerate(lines_of(path, piece, MAX_LINE_BYTES)):
        if line is None:
            yield number, too_long()
        elif (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():
            yield number, line


def saved_records(scratch: Path, piece: Piece) -> Records:
    for number, found in msgspec.msgpack.decode((scratch / piece.digest).read_bytes(), type=_Saved):
        yield number, BadRecord(found.reason, found.detail) if isinstance(found, Skip) else found


def transcribe(file: AnnotationFile, scratch: Path, size: int) -> list[Piece]:
    """Save the records in pieces of about `size` bytes, for `saved_records`."""
    pieces, places, line = list[Piece](), iter(file.places), 1
    while True:
        saved: _Saved = []
        first, length, digest = line, 0, xxhash.xxh3_128()
        while length <= size and (place := next(places, None)) is not None:
            found = [*map(_saved, place)]
            saved += [(line - first, each) for each in found]
            digest.update(spelling := b"".join(map(_spelling, found)) + b"\n")
            length, line = length + len(spelling), line + 1
        if not length:
            return pieces
        pieces.append(Piece(0, length, digest.hexdigest(), first))
        write_bytes(scratch / digest.hexdigest(), msgspec.msgpack.encode(saved))


def as_json(held: Entry | BadRecord) -> bytes:
    """An entry as one line of a narratives file. Raises BadRecord."""
    if isinstance(held, BadRecord):
        raise held
    if isinstance(held.record, bytes):
        return held.record
    with suppress(UnicodeEncodeError):
        if DAMAGED.encode() not in (line := msgspec.json.encode(held.record)):
            return line
    raise BadRecord("not UTF-8", "it has a damaged character. Type it again.")


def _saved(held: Entry | BadRecord) -> bytes | Skip:
    try:
        return as_json(held)
    except BadRecord as problem:
        return Skip(problem.reason, problem.detail.encode(errors="backslashreplace").decode())


def _spelling(found: bytes | Skip) -> bytes:
    """What a piece's fingerprint takes of a record. Shards are named by it, so it is fixed."""
    if isinstance(found, bytes):
        return found
    return msgspec.json.encode({"tracecap:refused": [found.reason, found.detail]})
