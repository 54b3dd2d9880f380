"""From a trace to its stretches: the things that it points at, each with a box.

Each stroke is read alone, as gestures. Gestures on the same thing then share a stretch.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from tracecap.model.caption import Stretch
from tracecap.model.steering.gestures.gesture import Gesture, Kind, over
from tracecap.model.steering.gestures.reading import find_gestures
from tracecap.model.steering.gestures.strokes import jumps
from tracecap.model.steering.grouping import Marks, group

LEAST_SIDE = {Kind.LOOP: 0.04, Kind.SCRIBBLE: 0.12, Kind.POINT: 0.2, Kind.LINE: 0.2}
"""Of a box. The model invents what it cannot make out, but a loop means its own size."""
LINES_DIVIDED = 2
"""So many open lines may pass through several things. Whoever draws more marks one with each."""

# These bound the work. A trace with more gestures is read as ink on a grid of _CELLS × _CELLS.
_MOST_POINTS = 12_000
_MOST_GESTURES = 200
_CELLS = 6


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
    """The things that a trace points at. Only ratios of its times count, never their size.

    x, y: (P,) shares of the picture, not clipped. t: (P,) sorted milliseconds.
    strokes: (P,) the segment of each point. aspect: the picture's width over its height.
    """
    # The picture's sides in units that make its area 1, so that circles are round and taps square.
    frame = np.clip(aspect, 1 / 3, 3) ** np.array([0.5, -0.5])
    xy = np.stack([x, y], axis=1) * frame
    strokes = np.zeros(len(t), int) if strokes is None else strokes
    labels, marks = _read(xy, t, strokes, frame) or _gridded(xy, frame)
    if not len(marks.boxes):
        return Stretches([], labels)
    things, boxes = group(marks)
    return _in_order(np.append(things, -1)[labels], boxes / np.tile(frame, 2), t)


def _read(
    xy: np.ndarray, t: np.ndarray, strokes: np.ndarray, frame: np.ndarray
) -> tuple[np.ndarray, Marks] | None:
    """(P,) each point's gesture or -1, and the gestures on the picture. None for too many."""
    labels, divided = np.full(len(t), -1), 0
    found: list[tuple] = []  # rows of `Marks`
    stride = -(-len(t) // _MOST_POINTS)
    drawn = list(islice(_strokes(xy, t, strokes), _MOST_GESTURES + 1))
    if len(drawn) > _MOST_GESTURES:
        return None
    for count, points in enumerate(drawn):
        gestures, is_line = find_gestures(xy[points[::stride]], t[points[::stride]])
        whole = over(xy[points], (0, len(points)), Kind.LINE)
        if is_line and divided >= LINES_DIVIDED:
            gestures = [whole]
        for gesture in gestures:
            own = points[gesture.start * stride : gesture.stop * stride]
            if len(own) and _is_seen(gesture, xy[own], frame):
                labels[own] = len(found)
                boxes = _useful(gesture, frame), _useful(whole if is_line else gesture, frame)
                found.append((*boxes, gesture.kind, is_line, count, strokes[points[0]]))
        divided += is_line and len(gestures) > 1
        if len(found) > _MOST_GESTURES:
            return None
    return labels, Marks(*(np.array([each[column] for each in found]) for column in range(6)))


def _strokes(xy: np.ndarray, t: np.ndarray, strokes: np.ndarray) -> Iterator[np.ndarray]:
    """The indices of each stroke's points. A segment that holds jumps is several strokes."""
    for first in np.sort(np.unique(strokes, return_index=True)[1]):
        points = np.flatnonzero(strokes == strokes[first])
        lifts = np.flatnonzero(jumps(xy[points], t[points])) if len(points) > 1 else np.arange(0)
        yield from np.split(points, lifts + 1)


def _gridded(xy: np.ndarray, frame: np.ndarray) -> tuple[np.ndarray, Marks]:
    """What `_read` gives, with a gesture for each cell that has ink."""
    inside, labels = _inside(xy, frame), np.full(len(xy), -1)
    cells = (xy[inside] / frame * _CELLS).astype(int).clip(max=_CELLS - 1) @ [1, _CELLS]
    inked, labels[inside] = np.unique(cells, return_inverse=True)
    count, own = len(inked), np.arange(len(inked))
    gestures = [over(xy[labels == cell], (0, len(xy)), Kind.LINE) for cell in range(count)]
    boxes = np.array([_useful(gesture, frame) for gesture in gestures])
    return labels, Marks(boxes, boxes, np.full(count, Kind.LINE), np.ones(count, bool), own, own)


def _inside(xy: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return ((xy >= 0) & (xy <= frame)).all(axis=1)


def _is_seen(gesture: Gesture, xy: np.ndarray, frame: np.ndarray) -> bool:
    """It touches the picture, or goes round all of it."""
    around = (gesture.box[:2] < frame / 2).all() and (gesture.box[2:] > frame / 2).all()
    return bool(_inside(xy, frame).any() or (gesture.kind == Kind.LOOP and around))


def _useful(gesture: Gesture, frame: np.ndarray) -> np.ndarray:
    """The part of its box that is on the picture, grown there to the least size."""
    low, high = gesture.box.reshape(2, 2).clip(0, frame)
    sides = np.maximum(high - low, LEAST_SIDE[gesture.kind])
    low = ((low + high - sides) / 2).clip(0, frame - sides)
    return np.concatenate([low, low + sides])


def _in_order(owners: np.ndarray, boxes: np.ndarray, t: np.ndarray) -> Stretches:
    """Number the things by their first visits. A visit lasts until another thing's begins."""
    owned = np.flatnonzero(owners >= 0)
    visits = np.split(owned, np.flatnonzero(np.diff(owners[owned])) + 1)
    numbers = np.full(len(boxes) + 1, -1)
    stretches: list[Stretch] = []
    for visit in visits:
        if numbers[thing := owners[visit[0]]] < 0:
            numbers[thing] = len(stretches)
            start, end = (t[visit[[0, -1]]] / 1000).tolist()
            stretches.append(Stretch(start, end, tuple(boxes[thing].clip(0, 1).round(4).tolist())))
    return Stretches(stretches, numbers[owners])
