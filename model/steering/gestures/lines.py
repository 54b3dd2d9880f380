"""Open lines, which have no loop and no scribble."""

from itertools import pairwise

import numpy as np

from tracecap.model.steering.gestures.gesture import SWEEP, Gesture, Kind, at, over
from tracecap.model.steering.gestures.rests import find_rests, meant
from tracecap.model.steering.gestures.strokes import TREMOR, Polyline, size


def along_line(xy: np.ndarray, line: Polyline, clock: np.ndarray) -> list[Gesture]:
    """The things on an open line: where it rests, or else where it turns, or else all along it."""
    whole = 0, len(xy)
    if size(xy) < 0.2:  # no longer than the box of a tap
        return [over(xy, whole, Kind.LINE)]
    corners, _ = line.corners(whole)
    rests = meant(find_rests(line, clock, whole))
    resting = sum(rest.share for rest in rests)
    inner = [rest for rest in rests if rest.start > 0 and rest.stop < len(xy)]
    points = [at(xy, *rest[:3]) for rest in rests]
    if len(inner) > 1 or (resting > 0.5 and (inner or len(rests) > 1)):
        # A resting mouse may send nothing, and then its last rest leaves no mark.
        silent = np.diff(clock).max() > 5 and rests[0].start == 0 and rests[-1].stop < len(xy)
        return [*points, _near(xy, line, len(xy) - 1)] if silent else points
    # Corners that come in quick succession are wobble.
    if inner or (len(corners) > 2 and np.median(np.diff(line.along[corners])) > 0.15):
        spare = [i for i in corners if not any(r.start <= i < r.stop for r in rests)]
        return sorted([*points, *(_near(xy, line, i) for i in spare)], key=lambda each: each.start)
    count = min(int(np.ceil(np.hypot(*np.ptp(xy, axis=0)) / SWEEP)), 3)
    if count == 1:
        return [over(xy, whole, Kind.LINE)]
    return [_piece(line, *ends) for ends in pairwise(np.linspace(0, line.along[-1], count + 1))]


def _near(xy: np.ndarray, line: Polyline, index: int) -> Gesture:
    start, stop = line.along.searchsorted(line.along[index] + np.array([-3, 3]) * TREMOR)
    return at(xy, int(start), int(stop), index)


def _piece(line: Polyline, begins: float, ends: float) -> Gesture:
    """Its box is taken from the legs, since a quick line may have no point there."""
    start, stop = line.along.searchsorted(begins), line.along.searchsorted(ends, "right")
    box = over(line.at(np.linspace(begins, ends, 16)), (0, 16), Kind.LINE).box
    return Gesture(int(start), int(stop), Kind.LINE, box)
