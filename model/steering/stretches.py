"""From a trace to its stretches: the things that it points at, each with a box."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tracecap.model.caption import Stretch


class Stretches(NamedTuple):
    stretches: list[Stretch]
    """In order of first visit."""
    owners: np.ndarray
    """(P,): the stretch of each point, or -1 for travel."""


def find_stretches(
    x: np.ndarray,
    y: np.ndarray,
    t: np.ndarray,
    strokes: np.ndarray | None = None,
    aspect: float = 1.0,
) -> Stretches:
    """One stretch for each stroke."""
    strokes = np.zeros(len(t), int) if strokes is None else strokes
    xy, owners, found = np.stack([x, y], 1).clip(0, 1), np.full(len(t), -1), []
    for stroke in dict.fromkeys(strokes.tolist()):
        own = strokes == stroke
        low, high = xy[own].min(0), xy[own].max(0)
        half = np.where(high - low < 0.05, 0.2, high - low) / 2
        box = np.r_[(low + high) / 2 - half, (low + high) / 2 + half].clip(0, 1)
        x1, y1, x2, y2 = box.astype(float).round(4).tolist()
        owners[own] = len(found)
        found.append(Stretch(int(t[own][0]) / 1000, int(t[own][-1]) / 1000, (x1, y1, x2, y2)))
    return Stretches(found, owners)
