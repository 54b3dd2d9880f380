"""Rests: where a stroke lingers. A `clock` is the (P,) running total of its ticks."""

from typing import NamedTuple

import numpy as np

from tracecap.model.steering.gestures.strokes import DOT, TREMOR, Polyline, Span, steps

SLOW = 2.5
"""A line rests where it takes this many times as long as it does over most of its length."""


class Rest(NamedTuple):
    start: int
    stop: int
    middle: int
    share: float
    """Of the time that the whole span took."""


def find_rests(line: Polyline, clock: np.ndarray, span: Span, slowness: float = SLOW) -> list[Rest]:
    """The places where a span lingers, judged by its own pace."""
    along, clock = line.along[slice(*span)], clock[slice(*span)]
    if along[-1] - along[0] < 4 * TREMOR:
        return []
    # Points that repeat a place are set a hair apart, so that time is a function of distance.
    along = along + 1e-9 * np.arange(len(along))

    def dwell(at: np.ndarray) -> np.ndarray:
        low, high = (at - TREMOR).clip(min=along[0]), (at + TREMOR).clip(max=along[-1])
        return (np.interp(high, along, clock) - np.interp(low, along, clock)) / (high - low)

    usual = np.quantile(dwell(np.linspace(along[0], along[-1], 200)), 0.35)
    slow = np.flatnonzero(dwell(along) > slowness * usual)
    rests = []
    for run in np.split(slow, np.flatnonzero(np.diff(along[slow]) > 3 * TREMOR) + 1):
        if len(run):
            began, ended = clock[run[0]], clock[run[-1]]
            middle = max(clock.searchsorted((began + ended) / 2, "right") - 1, 0)
            start, stop, middle = span[0] + np.array([run[0], run[-1] + 1, middle])
            rests.append(Rest(start, stop, middle, (ended - began) / (np.ptp(clock) or 1)))
    return rests


def meant(rests: list[Rest]) -> list[Rest]:
    """Any hand's pace is uneven. Rests that are meant take a fair part of the time."""
    resting = sum(rest.share for rest in rests)
    return [r for r in rests if resting > 0.35 and r.share > min(0.06, resting / len(rests) / 2.5)]


def is_tour(line: Polyline, clock: np.ndarray, span: Span) -> bool:
    """Whether a closed path only goes straight from rest to rest, and is no outline."""
    if np.ptp(line.indices.searchsorted(span)) > 12:
        return False
    rests = find_rests(line, clock, span)
    if len(rests) < 2 or sum(rest.share for rest in rests) < 0.25:
        return False
    stops = line.along[[span[0], *(rest.middle for rest in rests), span[1] - 1]]
    legs = line.at(np.linspace(stops[:-1], stops[1:], 3).ravel()).reshape(3, -1, 2)
    bulge = np.hypot(*(legs[1] - legs[[0, 2]].mean(axis=0)).T).max()
    extents = np.abs(legs[2] - legs[0])
    # A hand that draws a rectangle slows at its corners too.
    rectangle = extents.min(axis=1).sum() < 0.15 * extents.max(axis=1).sum()
    rectangle &= steps(line.at(stops[[0, -1]]))[0] < DOT
    return bool(bulge < 0.15 * np.ptp(legs, axis=(0, 1)).min() and not rectangle)
