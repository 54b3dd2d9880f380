"""Which utterance each trace point belongs to (LoopCAG §3.2, step 1)."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from tracecap.store.schemas import ALIGNMENT
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, read_rows, write_rows

VERSION = 1


def align(t: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The utterance with `start <= t < end`; of several, the one that starts last; else -1.

    t: (P,) sorted milliseconds. starts, ends: (U,). Returns (P,) int32.
    """
    owner = np.full(len(t), -1, np.int32)
    order = np.argsort(starts, kind="stable")
    first, last = t.searchsorted(starts[order]).tolist(), t.searchsorted(ends[order]).tolist()
    for utterance, start, stop in zip(order.tolist(), first, last, strict=True):
        owner[start:stop] = utterance  # a later start paints over an earlier one
    return owner


def build(out: Path, narratives: Path) -> Tally:
    def aligned(row: Row) -> Row:
        owner = align(row["t"], row["starts"], row["ends"])
        points = np.bincount(owner + 1, minlength=len(row["starts"]) + 1)[1:]
        return {"point_utterance": owner, "utterance_points": points}

    rows = read_rows(narratives, "t", "starts", "ends")
    return Tally(write_rows(out, ALIGNMENT, map(aligned, rows)))
