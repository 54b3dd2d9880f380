"""The geometry of strokes: where the pen lifted, and the path that it took, less the tremor.

Lengths are in units of the picture's side, the same in both directions.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TREMOR = 0.025
"""Movement on a smaller scale than this means nothing."""
DOT = 2 * TREMOR
"""Whatever is drawn smaller than this is a tap or a rest."""
CORNER = 35
"""Degrees. The gentle arc of a sweep turns by less from one leg to the next."""

Span = tuple[int, int]
"""A stroke's points from the first index up to, but without, the second."""

_LONGEST_SPAN = 256  # points between two vertices, which bounds the depth of `simplified`


@dataclass(frozen=True)
class Polyline:
    """A stroke as a few straight legs between V vertices."""

    vertices: np.ndarray
    """(V, 2)"""
    indices: np.ndarray
    """(V,): the point of the stroke at each vertex."""
    along: np.ndarray
    """(P,): how far along the legs each point lies. It never decreases."""

    @classmethod
    def through(cls, xy: np.ndarray) -> Polyline:
        noise = _noise(xy)
        xy = _steadied(xy, noise)
        indices = simplified(xy, max(min(TREMOR / 2.5, size(xy) / 20), 2.5 * noise))
        vertices = xy[indices]
        leg, share, _ = _projected(xy, indices)
        lengths = steps(vertices)
        along = (lengths.cumsum() - lengths)[leg] + share * lengths[leg]
        return cls(vertices, indices, np.maximum.accumulate(along))

    def at(self, distances: np.ndarray) -> np.ndarray:
        """(N, 2): the places that lie so far along."""
        known = self.along[self.indices]
        return np.stack([np.interp(distances, known, axis) for axis in self.vertices.T], axis=1)

    def length(self, *spans: Span) -> float:
        return sum(self.along[stop - 1] - self.along[start] for start, stop in spans)

    def corners(self, span: Span) -> tuple[np.ndarray, np.ndarray]:
        """The indices and places of a span's two ends, and of the sharp turns between them."""
        start, stop = span
        inner = self.indices[slice(*self.indices.searchsorted([start + 1, stop - 1]))]
        indices = np.concatenate([[start], inner, [stop - 1]])
        places = self.at(self.along[indices])
        kept = simplified(places, TREMOR)
        sharp = np.abs(turns(places[kept])) > CORNER
        sharp[[0, -1]] = True
        return indices[kept[sharp]], places[kept[sharp]]


def steps(xy: np.ndarray) -> np.ndarray:
    return np.hypot(*np.diff(xy, axis=0).T)


def size(xy: np.ndarray) -> float:
    """The longer side of the bounding box."""
    return float(np.ptp(xy, axis=0).max())


def turns(vertices: np.ndarray) -> np.ndarray:
    """(V,): the signed change of heading at each vertex, in degrees. It is 0 at the ends."""
    dx, dy = np.diff(vertices, axis=0).T
    change = np.diff(np.degrees(np.arctan2(dy, dx)))
    return np.concatenate([[0], (change + 180) % 360 - 180, [0]])


def ticks(t: np.ndarray) -> np.ndarray:
    """(P - 1,): each step's duration, in units of the usual one.

    Steps that differ from it by little, or by the clock's rounding, last exactly 1. So the same
    drawing has the same ticks at any speed.
    """
    lasted = np.diff(t).astype(float)
    usual = np.partition(lasted, len(lasted) // 2)[len(lasted) // 2]
    ordinary = np.abs(lasted - usual) <= max(usual / 3, 1)
    return np.where(ordinary, 1, lasted / (lasted[ordinary].mean() or 1))


def jumps(xy: np.ndarray, t: np.ndarray) -> np.ndarray:
    """(P - 1,) bool: the steps at which the pen must have lifted.

    Such a step is far longer than those beside it, or both longer and slower to arrive.
    """
    step, lasted = steps(xy), ticks(t)
    far = step > np.maximum(4 * _beside(step, 1), 3 * TREMOR)
    far |= step > np.maximum(12 * _beside(step, 3), 3 * DOT)  # taps of one point come between
    late = (lasted > 4 * _beside(lasted, 3)) & (step > 2.5 * _beside(step, 3))
    # A busy browser drops points from a stroke, which then carries on at its pace and heading.
    bend, speed = np.abs(turns(xy)), step / lasted.clip(min=1e-9)
    pace = speed / _beside(speed, 1).clip(min=1e-9)
    carries_on = (np.maximum(bend[:-1], bend[1:]) < 45) & (pace > 0.5) & (pace < 1.5)
    lifts = (step > DOT) & (far | late) & ~carries_on
    # Two or three points far apart, between lifts, are taps.
    piece = lifts.cumsum()
    count, long = (np.bincount(piece, ~lifts & each)[piece] for each in (True, step > DOT))
    return lifts | ((count == long) & (count <= 1 + lifts.any()))


def simplified(xy: np.ndarray, tolerance: float) -> np.ndarray:
    """The indices that Douglas and Peucker's method keeps. All legs are split at once."""
    kept = np.append(np.arange(0, len(xy) - 1, _LONGEST_SPAN), len(xy) - 1)
    while True:
        leg, _, off = _projected(xy, kept)
        worst = (off > tolerance) & (off == np.maximum.reduceat(off, kept[:-1])[leg])
        if not worst.any():
            return kept
        worst[1:] &= ~worst[:-1]  # a repeated point is one vertex
        kept = np.union1d(kept, np.flatnonzero(worst))


def _projected(xy: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point: its leg, the share of that leg at which it is nearest, and how near."""
    leg = np.append(np.arange(len(kept) - 1).repeat(np.diff(kept)), len(kept) - 2)
    z = xy[:, 0] + 1j * xy[:, 1]
    offset, direction = z - z[kept][leg], np.diff(z[kept])[leg]
    share = ((offset * direction.conj()).real / (np.abs(direction) ** 2 + 1e-18)).clip(0, 1)
    return leg, share, np.abs(offset - share * direction)


def _noise(xy: np.ndarray) -> float:
    """The deviation of the points from a smooth path. A few points cannot show one."""
    if len(xy) < 24:
        return 0
    # Fourth differences of unit noise have a variance of 70, and a median length of 9.85.
    noise = float(np.median(steps(np.diff(xy, 3, axis=0)))) / 9.85
    return noise if noise < TREMOR else 0


def _steadied(xy: np.ndarray, noise: float) -> np.ndarray:
    """Each point becomes the mean of the widest window around it that only trembles."""
    sums = np.zeros((len(xy) + 1, 3))
    sums[1:] = np.column_stack([xy, (xy**2).sum(axis=1)]).cumsum(axis=0)
    travelled, index = np.append(0, steps(xy).cumsum()), np.arange(len(xy))
    steady = xy.copy()
    for reach in (1, 2, 4, 8, 16, 32):
        first, last = (index - reach).clip(min=0), (index + reach).clip(max=len(xy) - 1)
        means = (sums[last + 1] - sums[first]) / (last + 1 - first)[:, None]
        spread = np.sqrt((means[:, 2] - (means[:, :2] ** 2).sum(axis=1)).clip(min=0))
        # A straight line is 3.5 times as long as its spread, a circle 6.3 times and a hairpin 6.9.
        knotted = (spread < TREMOR) & (travelled[last] - travelled[first] > 9 * spread)
        trembles = knotted | (spread < 2.5 * noise)
        steady[trembles] = means[trembles, :2]
    return steady


def _beside(values: np.ndarray, count: int) -> np.ndarray:
    """The least of the `count` values before each or of those after it, whichever is greater.

    A side that runs off the end counts as the least value of all.
    """
    padded = np.pad(values, count, constant_values=values.min() if count > 1 else 0)
    least = sliding_window_view(padded, count).min(axis=1)
    return np.maximum(least[: len(values)], least[count + 1 :])
