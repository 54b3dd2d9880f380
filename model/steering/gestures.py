"""What one stroke points at: its loops, scribbles and rests, or else its corners or its length."""

from __future__ import annotations

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracecap.model.steering.loops import Span, find_loops, is_ring
from tracecap.model.steering.strokes import TREMOR, Polyline, simplified, size, steps, ticks, turns

DOT = 2 * TREMOR
"""Whatever is drawn smaller than this is a tap or a rest."""
CORNER = 35
"""Degrees. The gentle arc of a sweep turns by less from one leg to the next."""
SLOW = 2.5
"""A line rests where it takes this many times as long as it does over most of its length."""
SWEEP = 0.45
"""The longest straight line that is about one thing."""


class Kind(IntEnum):
    LOOP = 0
    SCRIBBLE = 1
    POINT = 2
    """A tap, a rest or a corner."""
    LINE = 3


class Gesture(NamedTuple):
    start: int
    stop: int
    """Its points are `start:stop`."""
    kind: Kind
    box: np.ndarray
    """(4,). A point's has no area."""


class _Rest(NamedTuple):
    start: int
    stop: int
    middle: int
    share: float
    """Of the time that the whole span took."""


def find_gestures(xy: np.ndarray, t: np.ndarray) -> tuple[list[Gesture], bool]:
    """A stroke's gestures in order, and whether it is an open line, with no loop or scribble."""
    if size(xy) < DOT:
        return [Gesture(0, len(xy), Kind.POINT, np.tile(np.median(xy, axis=0), 2))], False
    line, clock = Polyline.through(xy), np.append(0, ticks(t).cumsum())
    found = [
        over(xy, span, Kind.LOOP) for span in _loops(line, clock) if size(xy[slice(*span)]) >= DOT
    ]
    for span in _between(found, len(xy)):
        found += [over(xy, each, Kind.SCRIBBLE) for each in _scribbles(line, span)]
    if not found:
        return _along_line(xy, line, clock), True
    found = _completed(xy, _tangled(xy, line, sorted(found, key=_start)))
    for start, stop in _between(found, len(xy)):
        # A hand is slow as it sets off and as it comes to a loop. That is no rest.
        rests = _rests(line, clock, (start, stop))
        found += [
            _at(xy, rest.start, rest.stop, rest.middle)
            for rest in rests
            if rest.start > start and (rest.stop < stop or stop == len(xy)) and rest.share > 0.4
        ]
    return sorted(found, key=_start), False


def _loops(line: Polyline, clock: np.ndarray) -> list[Span]:
    spans = find_loops(line)
    if _length(line, *spans) < 0.6 * line.along[-1] and is_ring(line):
        spans = [(0, len(clock))]
        return [] if _is_tour(line, clock, spans[0]) else spans
    for start, stop in _scribbles(line, (0, len(clock))) if spans else []:
        # A wild scribble has a few loops in it by chance.
        inner = [span for span in spans if span[0] < stop and span[1] > start]
        if _length(line, *inner) < 0.5 * _length(line, (start, stop)):
            spans = [span for span in spans if span not in inner]
    return [span for span in spans if not _is_tour(line, clock, span)]


def _length(line: Polyline, *spans: Span) -> float:
    return sum(line.along[stop - 1] - line.along[start] for start, stop in spans)


def over(xy: np.ndarray, span: Span, kind: Kind) -> Gesture:
    points = xy[slice(*span)]
    return Gesture(*span, kind, np.concatenate([points.min(axis=0), points.max(axis=0)]))


def _start(gesture: Gesture) -> int:
    return gesture.start


def _at(xy: np.ndarray, start: int, stop: int, middle: int) -> Gesture:
    return Gesture(start, stop, Kind.POINT, np.tile(xy[middle], 2))


def _between(gestures: list[Gesture], count: int) -> list[Span]:
    """The spans that are left, each with the last point of one gesture and the next one's first."""
    spans = [(0, 1), *sorted(each[:2] for each in gestures), (count - 1, count)]
    return [(a - 1, b + 1) for (_, a), (b, _) in pairwise(spans) if b >= a]


def _corners(line: Polyline, span: Span) -> tuple[np.ndarray, np.ndarray]:
    """The indices and places of a span's two ends, and of the sharp turns between them."""
    start, stop = span
    inner = line.indices[slice(*line.indices.searchsorted([start + 1, stop - 1]))]
    indices = np.concatenate([[start], inner, [stop - 1]])
    places = line.at(line.along[indices])
    kept = simplified(places, TREMOR)
    sharp = np.abs(turns(places[kept])) > CORNER
    sharp[[0, -1]] = True
    return indices[kept[sharp]], places[kept[sharp]]


def _scribbles(line: Polyline, span: Span) -> list[Span]:
    """Runs of corners that go back and forth over the same ground."""
    if np.ptp(line.indices.searchsorted(span)) < 3:
        return []
    indices, places = _corners(line, span)
    if len(indices) < 5:
        return []
    advance = _advance(places)
    legs = steps(places)
    usual = np.median(advance)
    long = legs > 1.4 * np.median(legs)
    travel = np.flatnonzero(advance > np.where(long, usual + TREMOR, 2 * usual + 2 * TREMOR)) + 1
    runs = zip(np.split(indices, travel), np.split(places, travel), strict=True)
    return [(int(run[0]), int(run[-1]) + 1) for run, corners in runs if _is_scribble(corners)]


def _advance(corners: np.ndarray, window: int = 6) -> np.ndarray:
    """For each leg, the width of the empty band between the corners before it and after it."""
    angles = np.arange(16) * np.pi / 8
    heights = corners @ np.stack([np.cos(angles), np.sin(angles)])
    padded = np.pad(heights, ((window - 1, window - 1), (0, 0)), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, window, axis=0)
    bands = windows[window:].min(axis=2) - windows[:-window].max(axis=2)
    return bands.max(axis=1).clip(min=0)


def _is_scribble(corners: np.ndarray) -> bool:
    """It is long for its size, or it keeps coming back close to its last corner but one."""
    if len(corners) < 5 or size(corners) < DOT:
        return False
    folded = steps(corners).sum() / size(corners)
    pitch = np.median(np.hypot(*(corners[2:] - corners[:-2]).T))
    return bool((folded > 1.5 and pitch < 0.2) or (folded > 4 and len(corners) > 7))


def _tangled(xy: np.ndarray, line: Polyline, gestures: list[Gesture]) -> list[Gesture]:
    """Join the loops and scribbles that follow one another on the same ground."""
    joined: list[Gesture] = []
    for gesture in gestures:
        while joined and _continues(line, joined[-1], gesture):
            last = joined.pop()
            span = last.start, max(last.stop, gesture.stop)
            gesture = over(xy, span, max(last.kind, gesture.kind))
        joined.append(gesture)
    return joined


def _continues(line: Polyline, a: Gesture, b: Gesture) -> bool:
    boxes = np.stack([a.box, b.box]) + np.array([-1, -1, 1, 1]) * TREMOR / 2
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    shared = (boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0)).clip(min=0).prod()
    if shared > 0.5 * (areas.sum() - shared):
        return True
    travel = line.along[b.start] - line.along[a.stop - 1]
    if _is_plain_loop(line, a) and _is_plain_loop(line, b):
        spiral = travel < 0.1 * min(_length(line, a[:2]), _length(line, b[:2]))
        return bool(spiral and shared > 0.7 * areas.min())
    return bool(shared > 0.4 * areas.min() or (shared > 0 and travel < np.sqrt(areas.max()) / 2))


def _is_plain_loop(line: Polyline, gesture: Gesture) -> bool:
    """It goes round once or twice."""
    perimeter = 2 * (gesture.box[2:] - gesture.box[:2]).sum()
    return gesture.kind == Kind.LOOP and _length(line, gesture[:2]) < 2.1 * perimeter


def _completed(xy: np.ndarray, gestures: list[Gesture]) -> list[Gesture]:
    """Give each gesture the points beside it that stay in its box, such as an overshoot."""
    done: list[Gesture] = []
    limits = [*(each.start for each in gestures[1:]), len(xy)]
    for (start, stop, kind, box), limit in zip(gestures, limits, strict=True):
        floor = done[-1].stop if done else 0
        before, after = _outside(xy[floor:start], box)[::-1], _outside(xy[stop:limit], box)
        # At the stroke's own ends there is no travel to keep out, so the box may grow a little.
        whole = (
            (0 if floor == 0 and (before < 0.2).all() else start),
            (limit if limit == len(xy) and (after < 0.2).all() else stop),
        )
        start = min(whole[0], start - int(np.cumprod(before < 0.05).sum()))
        stop = max(whole[1], stop + int(np.cumprod(after < 0.05).sum()))
        done.append(Gesture(start, stop, kind, over(xy, whole, kind).box))
    return done


def _outside(xy: np.ndarray, box: np.ndarray) -> np.ndarray:
    """How far each point is outside the box, as a share of its side."""
    return (np.maximum(box[:2] - xy, xy - box[2:]) / (box[2:] - box[:2] + TREMOR)).max(axis=1)


def _rests(line: Polyline, clock: np.ndarray, span: Span) -> list[_Rest]:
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
    slow = np.flatnonzero(dwell(along) > SLOW * usual)
    rests = []
    for run in np.split(slow, np.flatnonzero(np.diff(along[slow]) > 3 * TREMOR) + 1):
        if len(run):
            began, ended = clock[run[0]], clock[run[-1]]
            middle = max(clock.searchsorted((began + ended) / 2, "right") - 1, 0)
            start, stop, middle = span[0] + np.array([run[0], run[-1] + 1, middle])
            rests.append(_Rest(start, stop, middle, (ended - began) / (np.ptp(clock) or 1)))
    return rests


def _is_tour(line: Polyline, clock: np.ndarray, span: Span) -> bool:
    """Whether a closed path only goes straight from rest to rest, and is no outline."""
    if np.ptp(line.indices.searchsorted(span)) > 12:
        return False
    rests = _rests(line, clock, span)
    if len(rests) < 2 or sum(rest.share for rest in rests) < 0.25:
        return False
    stops = line.along[[span[0], *(rest.middle for rest in rests), span[1] - 1]]
    legs = line.at(np.linspace(stops[:-1], stops[1:], 3).ravel()).reshape(3, -1, 2)
    bulge = np.hypot(*(legs[1] - legs[[0, 2]].mean(axis=0)).T).max()
    return bool(bulge < 0.15 * np.ptp(legs, axis=(0, 1)).min())


def _along_line(xy: np.ndarray, line: Polyline, clock: np.ndarray) -> list[Gesture]:
    """The things on an open line: where it rests, or else where it turns, or else all along it."""
    whole = 0, len(xy)
    if size(xy) < 0.2:
        return [over(xy, whole, Kind.LINE)]
    rests = _rests(line, clock, whole)
    inner = [rest for rest in rests if rest.start > 0 and rest.stop < len(xy)]
    resting = sum(rest.share for rest in rests)
    points = [_at(xy, *rest[:3]) for rest in rests]
    if len(inner) > 1 or (resting > 0.5 and (inner or len(rests) > 1)):
        # A resting mouse may send nothing, and then its last rest leaves no mark.
        silent = np.diff(clock).max() > 5 and rests[0].start == 0 and rests[-1].stop < len(xy)
        return [*points, _near(xy, line, len(xy) - 1)] if silent else points
    corners, _ = _corners(line, whole)
    if inner or len(corners) > 2:
        spare = [i for i in corners if not any(r.start <= i < r.stop for r in rests)]
        return sorted([*points, *(_near(xy, line, i) for i in spare)], key=_start)
    count = min(int(np.ceil(np.hypot(*np.ptp(xy, axis=0)) / SWEEP)), 3)
    if count == 1:
        return [over(xy, whole, Kind.LINE)]
    return [_piece(line, *ends) for ends in pairwise(np.linspace(0, line.along[-1], count + 1))]


def _near(xy: np.ndarray, line: Polyline, index: int) -> Gesture:
    start, stop = line.along.searchsorted(line.along[index] + np.array([-3, 3]) * TREMOR)
    return _at(xy, int(start), int(stop), index)


def _piece(line: Polyline, begins: float, ends: float) -> Gesture:
    """Its box is taken from the legs, since a quick line may have no point there."""
    start, stop = line.along.searchsorted(begins), line.along.searchsorted(ends, "right")
    box = over(line.at(np.linspace(begins, ends, 16)), (0, 16), Kind.LINE).box
    return Gesture(int(start), int(stop), Kind.LINE, box)
