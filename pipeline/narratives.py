"""Reading: one piece of an annotation file into one shard of narratives."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.narratives import MAX_LINE_BYTES, parse_narrative
from tracecap.pipeline.readers.pieces import Piece, lines_of
from tracecap.pipeline.readers.records import too_long
from tracecap.store.schemas import NARRATIVES
from tracecap.store.shards import Skip, Tally
from tracecap.store.tables import Row, write_rows

VERSION = 1


def build(out: Path, *, path: Path, piece: Piece) -> Tally:
    """Lines count from 0 within the piece, so the shard is the same wherever the piece lies."""
    tally = Tally()

    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines_of(path, piece, MAX_LINE_BYTES)):
            if line is not None and line.isspace():
                continue
            try:
                row = _row(line)
            except BadRecord as bad:
                tally.skip(Skip(bad.reason, bad.detail, line=number))
                continue
            tally.count("with a trace" if len(row["t"]) else "without a trace")
            yield row | {"line": number}

    tally.rows = write_rows(out, NARRATIVES, rows())
    return tally


def _row(line: bytes | None) -> Row:
    if line is None:
        raise too_long()
    narrative = parse_narrative(line)
    return vars(narrative) | vars(narrative.trace)
