"""A trace as one box every τ (LoopCAG §2.1), and the sentence that each box belongs to.

P points, M windows. Times are sorted milliseconds. A batch's windows are cut all at once.
"""

from pathlib import Path

import numpy as np

from tracecap.pipeline.stages.alignment import runs_of
from tracecap.store.ragged import Ragged
from tracecap.store.schemas import WINDOWS
from tracecap.store.shards import Tally
from tracecap.store.tables import Batch, joined, read_batches, write_batches

VERSION = 1
BYTES_A_SECOND = 300e6
"""Roughly what one core reads and writes in this stage."""


def cut_windows(x: np.ndarray, y: np.ndarray, t: np.ndarray, tau_ms: int) -> np.ndarray:
    """(M, 5) float32: x1, y1, x2, y2 and area, from the first point to the last.

    A window without points is a zero-area box at the last position: a still mouse sends nothing,
    and the number of windows is the model's cue for length.
    """
    return window_boxes(x, y, window_starts(Ragged.of([t]), tau_ms).values)


def window_starts(t: Ragged, tau_ms: int) -> Ragged:
    """For each narrative, where its windows start among all the points. Each ends at the next."""
    times, traced = t.in_sequence(), t.lengths > 0
    first, last = times[t.offsets[:-1][traced]], times[t.offsets[1:][traced] - 1]
    counts = np.zeros(len(t), np.int64)
    counts[traced] = (last - first) // tau_ms + 1
    origins = Ragged.cut(first.repeat(counts[traced]), counts)
    return origins.holding(times.searchsorted(origins.values + origins.places() * tau_ms))


def window_boxes(x: np.ndarray, y: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(M, 5) float32, from x, y: (P,) and starts: (M,)."""
    empty = np.flatnonzero(starts[:-1] == starts[1:])
    windows = np.empty((5, len(starts)), np.float32)
    for axis, values in enumerate((x, y)):
        windows[axis] = np.minimum.reduceat(values, starts)
        windows[axis + 2] = np.maximum.reduceat(values, starts)
        windows[axis:4:2, empty] = values[starts[empty] - 1]
    x1, y1, x2, y2 = windows[:4].clip(0, 1, out=windows[:4])
    windows[4] = (x2 - x1) * (y2 - y1)
    return windows.T


def window_sentences(owner: Ragged, sentence: Ragged, starts: np.ndarray) -> np.ndarray:
    """(M,): the sentence that owns most of a window's points; tie: the earlier; none: -1.

    owner: each point's utterance, or -1. sentence: each utterance's.
    """
    # Votes are cast by runs: neighbouring points of one window and one utterance.
    run, utterance, points = runs_of(owner, sentence.offsets, starts)
    window, voted = starts.searchsorted(run, "right") - 1, sentence.values[utterance]
    candidates, vote = np.unique(window << 32 | voted, return_inverse=True)
    window, voted = candidates >> 32, candidates.astype(np.int32)
    ranked = np.lexsort((-np.bincount(vote, points), window))  # which keeps ties in order
    decided, best = np.unique(window, return_index=True)
    winners = np.full(len(starts), -1, np.int32)
    winners[decided] = voted[ranked[best]]
    return winners


def build(out: Path, narratives: Path, alignment: Path, sentences: Path, *, tau_ms: int) -> Tally:
    def windowed(batch: Batch) -> Batch:
        starts = window_starts(batch["t"], tau_ms)
        boxes = window_boxes(batch["x"].values, batch["y"].values, starts.values)
        owners = window_sentences(
            batch["point_utterance"], batch["utterance_sentence"], starts.values
        )
        return {
            "window_count": starts.lengths.tolist(),
            "windows": Ragged(boxes.ravel(), 5 * starts.offsets),
            "window_sentence": starts.holding(owners),
        }

    batches = joined(
        read_batches(narratives, "x", "y", "t"),
        read_batches(alignment, "point_utterance"),
        read_batches(sentences, "utterance_sentence"),
    )
    return Tally(write_batches(out, WINDOWS, map(windowed, batches)))
