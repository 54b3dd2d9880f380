"""Scribbles: zigzags, shading, and tangles of loops."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tracecap.model.caption import area, shared_area
from tracecap.model.steering.gestures.gesture import SWEEP, Gesture, Kind, over
from tracecap.model.steering.gestures.strokes import DOT, TREMOR, Polyline, Span, size, steps, turns

TWICE_ROUND = 2.1
"""In `rounds`. A loop that is longer is a scribble."""


def find_scribbles(line: Polyline, span: Span) -> list[Span]:
    """Runs of corners that go back and forth over the same ground."""
    if np.ptp(line.indices.searchsorted(span)) < 3:
        return []
    indices, places = line.corners(span)
    if len(indices) < 5:
        return []
    # A leg is travel if it crosses more empty ground than the others do, the more so if it is long.
    advance, legs = _advance(places), steps(places)
    usual = np.median(advance)
    long = legs > 1.4 * np.median(legs)
    crosses = advance > np.where(long, usual + TREMOR, 2 * usual + 2 * TREMOR)
    travel = np.flatnonzero(crosses | _changes(places)) + 1
    runs = zip(np.split(indices, travel), np.split(places, travel), strict=True)
    return [(int(run[0]), int(run[-1]) + 1) for run, corners in runs if _is_scribble(corners)]


def tangled(xy: np.ndarray, line: Polyline, gestures: list[Gesture]) -> list[Gesture]:
    """Join the loops and scribbles that follow one another on the same ground."""
    # A hand that keeps circling drifts as it goes, so less overlap is asked of its turns.
    circling = sum(_overlap(a, b)[0] > 0.4 for a, b in pairwise(gestures)) >= 3
    joined: list[Gesture] = []
    for gesture in gestures:
        drifts = circling
        while joined and _continues(line, joined[-1], gesture, drifts):
            drifts = False
            last = joined.pop()
            span = last.start, max(last.stop, gesture.stop)
            gesture = over(xy, span, max(last.kind, gesture.kind))
            if rounds(line, gesture) > TWICE_ROUND:
                gesture = gesture._replace(kind=Kind.SCRIBBLE)
        joined.append(gesture)
    return joined


def rounds(line: Polyline, gesture: Gesture) -> float:
    """Its length, in perimeters of its box."""
    return line.length(gesture[:2]) / (2 * (gesture.box[2:] - gesture.box[:2]).sum())


def _advance(corners: np.ndarray, window: int = 6) -> np.ndarray:
    """For each leg, the width of the empty band between the corners before it and after it."""
    angles = np.arange(16) * np.pi / 8
    heights = corners @ np.stack([np.cos(angles), np.sin(angles)])
    padded = np.pad(heights, ((window - 1, window - 1), (0, 0)), mode="edge")
    windows = sliding_window_view(padded, window, axis=0)
    bands = windows[window:].min(axis=2) - windows[:-window].max(axis=2)
    return bands.max(axis=1).clip(min=0)


def _changes(corners: np.ndarray) -> np.ndarray:
    """Whether each leg is an odd one between two even zigzags, which may be close together."""
    repeats = _repeats(corners)
    even = np.pad(repeats[:-1] & repeats[1:], 5)  # four legs, by the first of them
    belongs = np.pad(repeats, (0, 2)) | np.pad(repeats, (2, 0))
    count = len(belongs)  # travel may run on into a zigzag's first leg, and so take two
    return (even[:count] | even[1 : count + 1]) & (even[6:-1] | even[7:]) & ~belongs


def _is_scribble(corners: np.ndarray) -> bool:
    """It folds back close to itself, or evenly, or so often that it is no tour of things."""
    if len(corners) < 5 or size(corners) < DOT:
        return False
    folded = steps(corners).sum() / size(corners)
    pitch = np.median(np.hypot(*(corners[2:] - corners[:-2]).T))
    even = _repeats(corners).mean() > 0.7 and np.median(np.abs(turns(corners)[1:-1])) > 90
    return bool(even or (folded > 2 and pitch < 0.2) or (folded > 4 and len(corners) > 7))


def _repeats(corners: np.ndarray) -> np.ndarray:
    """Whether each leg is like the next but one, as in a zigzag."""
    legs = np.diff(corners, axis=0)
    return np.hypot(*(legs[2:] - legs[:-2]).T) < 0.2 * np.hypot(*legs[2:].T)


def _continues(line: Polyline, a: Gesture, b: Gesture, drifts: bool) -> bool:
    covered, iou = _overlap(a, b)
    boxes, link = np.stack([a.box, b.box]), line.along[[a.stop - 1, b.start]]
    sides, travel = boxes[:, 2:] - boxes[:, :2], link[1] - link[0]
    straight = travel > 2 * DOT and steps(line.at(link))[0] > 0.985 * travel
    if iou > 0.5 or (drifts and covered > 0.2 and not straight):
        return True
    if a.kind == b.kind == Kind.LOOP:
        # A spiral curves on about one middle. To a loop on another thing the hand goes straight.
        offset = np.abs((a.box - b.box).reshape(2, 2).mean(axis=0))
        concentric = (offset < 0.15 * sides.max(axis=0)) & (2 * sides.min(0) > sides.max(0))
        spiral = concentric.all() or max(rounds(line, a), rounds(line, b)) > 1.2
        return bool(spiral and not straight and covered > 0.55)
    close = covered > 0 and travel < sides.max() / 2 and size(boxes.reshape(4, 2)) < SWEEP
    return bool(close or covered > 0.4) and not (straight and a.kind == b.kind)


def _overlap(a: Gesture, b: Gesture) -> tuple[float, float]:
    """What their boxes share: as a part of the smaller one, and of both together."""
    boxes = np.stack([a.box, b.box]) + np.array([0, 0, TREMOR, TREMOR])
    areas, shared = area(boxes), float(shared_area(*boxes))
    return shared / areas.min(), shared / (areas.sum() - shared)
