"""Which gestures are about the same thing. Shapes: G gestures; a box is x1, y1, x2, y2."""

from dataclasses import dataclass, replace

import numpy as np

from tracecap.model.caption import area, shared_area
from tracecap.model.steering.gestures.gesture import Kind

MAX_STRETCHES = 24
SAME_THING = 0.45
"""The IoU from which two boxes are about one thing."""
SAME_PLACE = 0.09
"""How far a tap may be from the middle of a thing that it comes back to."""
CROWD = 5
"""So many strokes that are no loops and touch others, half of them lines, are a narrator's."""
STROKES_A_THING = 22
"""Narrators spend a dozen strokes on their first two things, and about this many on each other."""


@dataclass(frozen=True)
class Marks:
    """Gestures in the order of drawing."""

    boxes: np.ndarray
    """(G, 4), each at least as large as is useful."""
    wholes: np.ndarray
    """(G, 4): the same, but for a part of an open line, which has the whole line's."""
    kinds: np.ndarray
    """(G,) of `Kind`."""
    on_line: np.ndarray
    """(G,) bool: its stroke is an open line."""
    strokes: np.ndarray
    """(G,): the stroke of each, counted from 0."""
    segments: np.ndarray
    """(G,): the segment of each. It is several strokes if it has jumps."""


def group(marks: Marks) -> tuple[np.ndarray, np.ndarray]:
    """(G,) the thing of each mark, and (things, 4) their boxes."""
    undivided = replace(marks, boxes=marks.wholes)
    narration = _is_narration(undivided)
    marks = undivided if narration else marks
    firsts = _first_visits(marks, _hosts(marks))
    distinct, things = np.unique(firsts, return_inverse=True)
    boxes, kinds = marks.boxes[distinct], marks.kinds[distinct]
    groups = np.arange(len(boxes))
    if narration:
        # A loop that stands clear of the loose strokes is still a thing of its own.
        touched = shared_area(boxes[:, None], marks.boxes[marks.on_line]).any(axis=1)
        loose = np.flatnonzero((kinds != Kind.LOOP) | touched)
        allowed = 2 + (marks.strokes.max() + 1) // STROKES_A_THING
        allowed -= max(len(boxes) - len(loose) - 1, 0)
        groups[loose] = loose[_merged(boxes[loose], max(allowed, 1))]
    groups = np.unique(groups, return_inverse=True)[1]
    groups = _merged(_around(boxes, groups), MAX_STRETCHES)[groups]
    groups = np.unique(groups, return_inverse=True)[1]
    return groups[things], _around(boxes, groups)


def _merged(boxes: np.ndarray, most: int) -> np.ndarray:
    """(G,): the first box of each one's group, with at most so many groups.

    Ward's method on the boxes' middles, which gives groups of like size.
    """
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    groups, counts = np.arange(len(boxes)), np.ones(len(boxes))
    while len(alive := np.unique(groups)) > most:
        apart = ((middles[alive, None] - middles[alive]) ** 2).sum(axis=2)
        cost = apart / (1 / counts[alive, None] + 1 / counts[alive])
        cost[np.tril_indices(len(alive))] = np.inf
        pair = alive[[*np.unravel_index(cost.argmin(), cost.shape)]]
        middles[pair[0]] = np.average(middles[pair], axis=0, weights=counts[pair])
        counts[pair[0]], groups[groups == pair[1]] = counts[pair].sum(), pair[0]
    return groups


def _hosts(marks: Marks) -> np.ndarray:
    """(G,): the scribble that each mark is only a fragment of, or else the mark itself.

    A loop, scribble or tap that is a whole stroke is meant, and never a fragment.
    """
    areas, hosts = area(marks.boxes), np.arange(len(marks.boxes))
    alone = (np.bincount(marks.strokes)[marks.strokes] == 1) & ~marks.on_line
    shared = shared_area(marks.boxes[:, None], marks.boxes) / np.minimum(areas[:, None], areas)
    scribble = marks.kinds == Kind.SCRIBBLE
    inside = np.where(scribble[:, None], (shared > 0.5) & (areas[:, None] < areas), shared > 0.2)
    inside &= scribble & ((marks.segments[:, None] == marks.segments) | ~alone)
    for mark in np.lexsort([-areas, ~scribble]):
        if inside[mark].any() and not alone[mark]:
            hosts[mark] = hosts[(inside[mark] * shared[mark]).argmax()]
    return hosts


def _first_visits(marks: Marks, hosts: np.ndarray) -> np.ndarray:
    """(G,): the first mark on the same thing. No later mark changes it."""
    boxes, firsts = marks.boxes, hosts.copy()
    shared, middles = shared_area(boxes[:, None], boxes), (boxes[:, :2] + boxes[:, 2:]) / 2
    iou = shared / (area(boxes)[:, None] + area(boxes) - shared)
    apart = np.linalg.norm(middles[:, None] - middles, axis=2)
    point, on_line = marks.kinds == Kind.POINT, marks.on_line
    vague = point | (marks.kinds == Kind.LINE)
    same = (iou >= SAME_THING) | ((apart < SAME_PLACE) & (vague[:, None] | vague) & (iou > 0.2))
    same |= (apart < 2 * SAME_PLACE) & point & on_line & (marks.strokes[:, None] == marks.strokes)
    things: list[int] = []
    for mark in np.unique(hosts):
        if earlier := [thing for thing in things if same[mark, thing]]:
            firsts[mark] = earlier[iou[mark, earlier].argmax()]
        else:
            things.append(mark)
    return firsts[hosts]


def _is_narration(marks: Marks) -> bool:
    touch = shared_area(marks.boxes[:, None], marks.boxes) > 0
    touch &= marks.strokes[:, None] != marks.strokes
    crowded, on_line = touch.any(axis=1), marks.on_line
    loose = crowded & (marks.kinds != Kind.LOOP)
    lines, strokes = (len(np.unique(marks.strokes[each])) for each in (crowded & on_line, loose))
    return strokes >= CROWD and lines >= CROWD / 2


def _around(boxes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    members = [boxes[groups == each] for each in range(groups.max() + 1)]
    return np.array([[*each[:, :2].min(axis=0), *each[:, 2:].max(axis=0)] for each in members])
