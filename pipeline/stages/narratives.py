"""Reading: one piece of an annotation file into one shard of narratives."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.narratives import (
    MAX_LINE_BYTES,
    Narrative,
    parse_narratives,
    refused_line,
)
from tracecap.pipeline.readers.annotations.records import too_long
from tracecap.pipeline.readers.pieces import Piece, lines_of
from tracecap.store.schemas import NARRATIVES
from tracecap.store.shards import Skip, Tally
from tracecap.store.tables import Row, grouped, write_rows

VERSION = 1
_LINES_AT_ONCE = 32


def build(out: Path, *, path: Path, piece: Piece) -> Tally:
    """Lines count from 0 within the piece, so the shard is the same wherever the piece lies."""
    tally = Tally()

    def rows() -> Iterator[Row]:
        for number, found in _parsed(lines_of(path, piece, MAX_LINE_BYTES)):
            if isinstance(found, BadRecord):
                tally.skip(Skip(found.reason, found.detail, line=number))
                continue
            tally.count("with a trace" if len(found.trace.t) else "without a trace")
            yield vars(found) | vars(found.trace) | {"line": number}

    tally.rows = write_rows(out, NARRATIVES, rows())
    return tally


def _parsed(lines: Iterator[bytes | None]) -> Iterator[tuple[int, Narrative | BadRecord]]:
    """What each line that is not blank holds, with its number."""
    held = (refused_line(too_long()) if line is None else line for line in lines)
    filled = ((number, line) for number, line in enumerate(held) if not line.isspace())
    for group in grouped(filled, _LINES_AT_ONCE):
        numbers, texts = zip(*group, strict=True)
        yield from zip(numbers, parse_narratives(texts), strict=True)
