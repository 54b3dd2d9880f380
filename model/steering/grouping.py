"""Which gestures are about the same thing. Shapes: G gestures; a box is x1, y1, x2, y2."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tracecap.model.steering.gestures import Kind

MAX_STRETCHES = 24
SAME_THING = 0.45
"""The IoU from which two boxes are about one thing."""
SAME_PLACE = 0.09
"""How far a tap may be from the middle of a thing that it comes back to."""
CROWD = 4
"""So many different open lines, each touching another, are a narrator's."""


@dataclass(frozen=True)
class Marks:
    """Gestures in the order of drawing."""

    boxes: np.ndarray
    """(G, 4), each at least as large as is useful."""
    kinds: np.ndarray
    """(G,) of `Kind`."""
    lines: np.ndarray
    """(G,): the number of the open line that each is a part of, or -1."""


def group(marks: Marks) -> tuple[np.ndarray, np.ndarray]:
    """(G,) the thing of each mark, and (things, 4) their boxes."""
    firsts = _first_visits(marks)
    distinct, things = np.unique(firsts, return_inverse=True)
    boxes, kinds, lines = marks.boxes[distinct], marks.kinds[distinct], marks.lines[distinct]
    groups = np.arange(len(boxes))
    if _crowded_lines(boxes, lines) >= CROWD:
        # A narrator's two or three things take a dozen strokes, and twenty more add about one.
        allowed = 2 + len(np.unique(marks.lines)) // 20
        loose = (kinds != Kind.LOOP) | _among(boxes, boxes[lines >= 0])
        groups[loose] = np.flatnonzero(loose)[merged(boxes[loose], allowed)]
    groups = np.unique(groups, return_inverse=True)[1]
    groups = merged(_around(boxes, groups), MAX_STRETCHES)[groups]
    groups = np.unique(groups, return_inverse=True)[1]
    return groups[things], _around(boxes, groups)


def merged(boxes: np.ndarray, most: int) -> np.ndarray:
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


def _first_visits(marks: Marks) -> np.ndarray:
    """(G,): the first mark on the same thing. No later mark changes it."""
    boxes, firsts = marks.boxes, np.arange(len(marks.boxes))
    shared, middles = _shared(boxes, boxes), (boxes[:, :2] + boxes[:, 2:]) / 2
    iou = shared / (_area(boxes)[:, None] + _area(boxes) - shared)
    point = marks.kinds == Kind.POINT
    near = np.linalg.norm(middles[:, None] - middles, axis=2) < SAME_PLACE
    same = (iou >= SAME_THING) | (near & (point[:, None] | point) & (iou > SAME_THING / 2))
    for mark in range(1, len(boxes)):
        if len(earlier := np.flatnonzero(same[mark, :mark] & (firsts[:mark] == np.arange(mark)))):
            firsts[mark] = earlier[iou[mark, earlier].argmax()]
    return firsts


def _crowded_lines(boxes: np.ndarray, lines: np.ndarray) -> int:
    boxes, lines = boxes[lines >= 0], lines[lines >= 0]
    touch = (_shared(boxes, boxes) > 0) & (lines[:, None] != lines)
    return len(np.unique(lines[touch.any(axis=1)]))


def _among(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether one of the others covers much of each box."""
    return (_shared(boxes, others) > 0.3 * _area(boxes)[:, None]).any(axis=1)


def _around(boxes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    members = [boxes[groups == each] for each in range(groups.max() + 1)]
    return np.array([[*each[:, :2].min(axis=0), *each[:, 2:].max(axis=0)] for each in members])


def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(A, B): the area that each pair of boxes has in common."""
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return sides.clip(min=0).prod(axis=2)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
