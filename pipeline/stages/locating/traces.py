"""A shard of narratives again, with what was located for those that have no trace."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tracecap.store.schemas import TRACES
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, read_rows, write_rows

VERSION = 1


def caption_of(utterances: Sequence[str]) -> str:
    return " ".join(" ".join(utterances).split())


def build(out: Path, narratives: Path, *located: Path, digests: Mapping[str, str]) -> Tally:
    """`digests` has the `source_digest` of each of the shard's images."""
    tally = Tally()
    found = {(r["source_digest"], r["caption"]): r for path in located for r in read_rows(path)}

    def rows() -> Iterator[Row]:
        for row in read_rows(narratives):
            made = found.get((digests.get(row["image_id"]), caption_of(row["utterances"])))
            if predicted := bool(made and len(made["t"]) and not len(row["t"])):
                assert made
                row |= {axis: made[axis] for axis in "xyt"} | _times(row["utterances"], made)
                tally.count("predicted")
            tally.count("with a trace" if len(row["t"]) else "without a trace")
            yield row | {"predicted": predicted}

    tally.rows = write_rows(out, TRACES, rows())
    return tally


def _times(utterances: Sequence[str], made: Row) -> Row:
    """The utterances' times, from the words'. An utterance may be several words, or none."""
    reached = np.cumsum([0, *(len(each.split()) for each in utterances)])
    starts = np.append(made["starts"], made["ends"][-1])[reached[:-1]]
    ends = np.append(np.int32(0), made["ends"])[reached[1:]]
    return {"starts": starts, "ends": np.maximum(starts, ends)}
