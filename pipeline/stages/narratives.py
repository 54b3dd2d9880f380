"""Reading: one piece of an annotation file into one shard of narratives."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.narratives import parse_narratives
from tracecap.pipeline.readers.annotations.retiming import agrees
from tracecap.pipeline.readers.annotations.transcript import Records
from tracecap.store.schemas import NARRATIVES
from tracecap.store.shards import Skip, Tally
from tracecap.store.tables import Row, grouped, read_rows, write_rows

VERSION = 2

_RECORDS_AT_ONCE = 32


def build(out: Path, *, records: Callable[[], Records]) -> Tally:
    """Lines count from 0 within the piece, so the shard is the same wherever the piece lies."""
    tally = Tally()

    def rows() -> Iterator[Row]:
        for group in grouped(records(), _RECORDS_AT_ONCE):
            parsed = parse_narratives([each for _, each in group if isinstance(each, bytes)])
            for number, record in group:
                found = next(parsed) if isinstance(record, bytes) else record
                if isinstance(found, BadRecord):
                    tally.skip(Skip(found.reason, found.detail, line=number))
                    continue
                tally.count("with a trace" if len(found.trace.t) else "without a trace")
                yield vars(found) | vars(found.trace) | {"line": number}

    tally.rows = write_rows(out, NARRATIVES, rows())
    return tally


def still_holds(shard: Path) -> bool:
    """Whether a shard of version 1, which took the timed words for the text, is right."""
    rows = read_rows(shard, "caption", "utterances")
    return all(agrees(row["caption"], row["utterances"]) for row in rows)
