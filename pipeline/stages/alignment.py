"""Which utterance each trace point belongs to (LoopCAG §3.2, step 1)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracecap.store.ragged import Ragged
from tracecap.store.schemas import ALIGNMENT
from tracecap.store.shards import Tally
from tracecap.store.tables import Batch, read_batches, write_batches

VERSION = 1


class Runs(NamedTuple):
    """Neighbouring points of one utterance. Both are numbered through all the narratives."""

    first: np.ndarray
    utterance: np.ndarray
    length: np.ndarray


def align(t: Ragged, starts: Ragged, ends: Ragged) -> tuple[Ragged, Ragged]:
    """Each point's utterance, and each utterance's number of points, with a row for a narrative.

    It is the utterance with `start <= t < end`; of several, the one that starts last; else -1.
    t: sorted milliseconds.
    """
    times, begins = t.in_sequence(), starts.in_sequence()
    order = begins.argsort(kind="stable")
    first, stop = times.searchsorted([begins[order], ends.in_sequence()[order]])
    owner, length = _uppermost(first, stop, len(times))
    utterance = np.append(order, -1)[owner]
    points = np.bincount(utterance + 1, length, minlength=len(order) + 1)[1:].astype(np.int32)
    within_narrative = np.append(starts.places(), -1).astype(np.int32)[utterance]
    return t.holding(within_narrative.repeat(length)), starts.holding(points)


def runs_of(owner: Ragged, utterance_offsets: np.ndarray, cuts: np.ndarray | None = None) -> Runs:
    """`owner` is each point's utterance, or -1. A run also ends before each point in `cuts`."""
    begins = np.ones(len(owner.values) + 1, bool)
    np.not_equal(owner.values[1:], owner.values[:-1], out=begins[1:-1])
    begins[owner.offsets if cuts is None else np.append(owner.offsets, cuts)] = True
    edges = begins.nonzero()[0]
    spoken = owner.values[edges[:-1]] >= 0
    first, stop = edges[:-1][spoken], edges[1:][spoken]
    narrative = owner.offsets.searchsorted(first, "right") - 1
    return Runs(first, utterance_offsets[narrative] + owner.values[first], stop - first)


def _uppermost(first: np.ndarray, stop: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Lays spans of points over one another, in order of `first`, which is sorted.

    Returns the uppermost span, or -1, between each edge and the next, and the points there.
    """
    edges = np.sort(np.concatenate([[0, points], first, stop]), kind="stable")
    at = edges[:-1]
    owner = first.searchsorted(at, "right") - 1  # the last span to have begun
    owner[np.append(stop, 0)[owner] <= at] = -1
    # Rarely, a span outlasts the next, and takes up again what the later ones leave.
    for span in np.flatnonzero(stop[:-1] > stop[1:])[::-1]:
        covered = owner[slice(*at.searchsorted([first[span], stop[span]]))]
        covered[covered < 0] = span
    return owner, edges[1:] - at


def build(out: Path, narratives: Path) -> Tally:
    def aligned(batch: Batch) -> Batch:
        owner, points = align(batch["t"], batch["starts"], batch["ends"])
        return {"point_utterance": owner, "utterance_points": points}

    batches = read_batches(narratives, "t", "starts", "ends")
    return Tally(write_batches(out, ALIGNMENT, map(aligned, batches)))
