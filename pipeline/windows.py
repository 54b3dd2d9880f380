"""A trace as one box every τ (LoopCAG §2.1), and the sentence that each box belongs to.

P points, M windows. Times are sorted milliseconds.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from tracecap.store.schemas import WINDOWS
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, joined, read_rows, write_rows

VERSION = 1
BYTES_A_SECOND = 300e6
"""Roughly what one core reads and writes in this stage."""


def cut_windows(x: np.ndarray, y: np.ndarray, t: np.ndarray, tau_ms: int) -> np.ndarray:
    """(M, 5) float32: x1, y1, x2, y2 and area, from the first point to the last.

    A window without points is a zero-area box at the last position: a still mouse sends nothing,
    and the number of windows is the model's cue for length.
    """
    if len(t) == 0:
        return np.empty((0, 5), np.float32)
    edges = _window_edges(t, tau_ms)
    first, empty = edges[:-1], edges[:-1] == edges[1:]
    windows = np.empty((5, len(first)), np.float32)
    for axis, values in enumerate((x, y)):
        windows[axis] = np.minimum.reduceat(values, first)
        windows[axis + 2] = np.maximum.reduceat(values, first)
        np.copyto(windows[axis:4:2], values[first - 1], where=empty)
    x1, y1, x2, y2 = windows[:4].clip(0, 1, out=windows[:4])
    windows[4] = (x2 - x1) * (y2 - y1)
    return windows.T


def window_sentences(t: np.ndarray, point_sentence: np.ndarray, tau_ms: int) -> np.ndarray:
    """(M,): the sentence that owns most of a window's points; tie: the earlier; none: -1."""
    if len(t) == 0:
        return np.empty(0, np.int32)
    edges = _window_edges(t, tau_ms)
    points = edges[1:] - edges[:-1]
    columns = int(point_sentence.max()) + 2  # column 0 is for points outside the speech
    cell = np.arange(1, len(points) * columns + 1, columns).repeat(points) + point_sentence
    votes = np.bincount(cell, minlength=len(points) * columns).reshape(-1, columns)
    votes[:, 0] = 0  # it now wins only where no sentence has a point
    return votes.argmax(axis=1).astype(np.int32) - 1


def _window_edges(t: np.ndarray, tau_ms: int) -> np.ndarray:
    """(M + 1,): window m holds the points from edges[m] up to edges[m + 1]."""
    return t.searchsorted(np.arange(int(t[0]), int(t[-1]) + tau_ms + 1, tau_ms, dtype=t.dtype))


def build(out: Path, narratives: Path, alignment: Path, sentences: Path, *, tau_ms: int) -> Tally:
    def windowed(row: Row) -> Row:
        windows = cut_windows(row["x"], row["y"], row["t"], tau_ms)
        point_sentence = np.append(row["utterance_sentence"], -1).take(row["point_utterance"])
        return {
            "window_count": len(windows),
            "windows": windows,
            "window_sentence": window_sentences(row["t"], point_sentence, tau_ms),
        }

    rows = joined(
        read_rows(narratives, "x", "y", "t"),
        read_rows(alignment, "point_utterance"),
        read_rows(sentences, "utterance_sentence"),
    )
    return Tally(write_rows(out, WINDOWS, map(windowed, rows)))
