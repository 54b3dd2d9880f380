"""A stroke's gestures: its loops, scribbles and rests, or else its corners or its length."""

from itertools import pairwise

import numpy as np

from tracecap.model.steering.gestures.gesture import SWEEP, Gesture, Kind, at, over
from tracecap.model.steering.gestures.lines import along_line
from tracecap.model.steering.gestures.loops import find_loops, is_ring
from tracecap.model.steering.gestures.rests import SLOW, find_rests, is_tour, meant
from tracecap.model.steering.gestures.scribbles import TWICE_ROUND, find_scribbles, rounds, tangled
from tracecap.model.steering.gestures.strokes import DOT, TREMOR, Polyline, Span, size, ticks


def find_gestures(xy: np.ndarray, t: np.ndarray) -> tuple[list[Gesture], bool]:
    """A stroke's gestures in order, and whether it is an open line, with no loop or scribble."""
    if size(xy) < DOT:
        return [Gesture(0, len(xy), Kind.POINT, np.tile(np.median(xy, axis=0), 2))], False
    line, clock = Polyline.through(xy), np.append(0, ticks(t).cumsum())
    whole = over(xy, (0, len(xy)), Kind.SCRIBBLE)
    if size(xy) < 0.75 * SWEEP and rounds(line, whole) > TWICE_ROUND:
        return [whole], False  # much ink, and no room for two things
    loops = [span for span in _loops(line, clock) if size(xy[slice(*span)]) >= DOT]
    found = [over(xy, span, Kind.LOOP) for span in loops]
    for span in _between(found, len(xy)):
        found += [over(xy, each, Kind.SCRIBBLE) for each in find_scribbles(line, span)]
    if not found:
        return along_line(xy, line, clock), True
    found = _completed(xy, tangled(xy, line, sorted(found, key=lambda each: each.start)))
    found += _rests_between(xy, line, clock, found)
    return sorted(found, key=lambda each: each.start), False


def _loops(line: Polyline, clock: np.ndarray) -> list[Span]:
    spans = find_loops(line)
    if line.length(*spans) < 0.6 * line.along[-1] and is_ring(line):
        spans = [(0, len(clock))]
        return [] if is_tour(line, clock, spans[0]) else spans
    for start, stop in find_scribbles(line, (0, len(clock))) if spans else []:
        # A wild scribble has a few loops in it by chance.
        inner = [span for span in spans if span[0] < stop and span[1] > start]
        small = size(line.at(line.along[start:stop])) < SWEEP
        if line.length(*inner) < (0.5 if small else 0.2) * line.length((start, stop)):
            spans = [span for span in spans if span not in inner]
    return [span for span in spans if not is_tour(line, clock, span)]


def _rests_between(
    xy: np.ndarray, line: Polyline, clock: np.ndarray, gestures: list[Gesture]
) -> list[Gesture]:
    """A hand is slow as it sets off, and beside a loop. A real stop elsewhere is on a thing."""
    low, high = np.hsplit(np.array([gesture.box for gesture in gestures]), 2)
    brief = np.median([np.ptp(clock[each.start : each.stop]) for each in gestures]) / 5
    found = []
    for start, stop in _between(gestures, len(xy)):
        for rest in meant(find_rests(line, clock, (start, stop), 2 * SLOW)):
            place, lasted = xy[rest.middle], np.ptp(clock[rest.start : rest.stop])
            beside = ((low - DOT < place) & (place < high + DOT)).all(axis=1).any()
            if rest.start > start and lasted > brief and not beside:
                found.append(at(xy, *rest[:3]))
    return found


def _between(gestures: list[Gesture], count: int) -> list[Span]:
    """The spans that are left, each with the last point of one gesture and the next one's first."""
    spans = [(0, 1), *sorted(each[:2] for each in gestures), (count - 1, count)]
    return [(a - 1, b + 1) for (_, a), (b, _) in pairwise(spans) if b >= a]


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
