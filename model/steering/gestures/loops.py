"""Loops: the spans of a stroke that go once round something."""

import numpy as np

from tracecap.model.steering.gestures.strokes import TREMOR, Polyline, Span, turns

LEAST_ROUNDNESS = 0.1
"""4π area / perimeter²: 1 for a circle, and 0.1 for an ellipse 25 times as long as wide."""
WIDEST_GAP = 0.3
"""Between a loop's ends, as a share of its length: three quarters of a circle."""

_SHORTEST = 4 * TREMOR
_CLOSED = WIDEST_GAP / 3
_MOST_NODES = 6000


def find_loops(line: Polyline) -> list[Span]:
    """The roundest and best closed spans that do not overlap, in order.

    Travel at either end makes a span less round, so it is left out.
    """
    length = line.along[-1]
    if length < _SHORTEST:
        return []
    count = int(np.clip(length / (TREMOR / 4), 60, min(_MOST_NODES, 40 * len(line.indices))))
    nodes = np.linspace(0, length, count)
    first, last, scores = _candidates(line, nodes)
    loops = []
    while len(scores):
        best = scores.argmax()
        a, b = first[best], last[best]
        start, stop = line.along.searchsorted([nodes[a] - nodes[1], nodes[b] + nodes[1]])
        loops.append((int(start), int(stop)))
        slack = (b - a) // 10  # one turn of a spiral may begin a little before the last has ended
        free = (last <= a + slack) | (first >= b - slack)
        first, last, scores = first[free], last[free], scores[free]
    return sorted(loop for loop in loops if loop[1] > loop[0])


def is_ring(line: Polyline) -> bool:
    """Whether the whole stroke goes round its own middle, however thin or shaky it is."""
    low, sides = line.vertices.min(axis=0), np.ptp(line.vertices, axis=0)
    if sides.min() < TREMOR:
        return False
    z = (2 * (line.at(np.linspace(0, line.along[-1], 48)) - low) / sides - 1) @ [1, 1j]
    swept = np.angle(z[1:] * z[:-1].conj(), deg=True)
    onward = abs(swept.sum()) > max(280, 0.75 * np.abs(swept).sum())
    rounded = (np.abs(turns(line.vertices)) > 15).sum() >= 3 or sides.min() < sides.max() / 4
    return bool(onward and rounded and np.abs(z).min() > 0.48)


def _candidates(line: Polyline, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first node, last node and score of each span that could be a loop."""
    x, y = line.at(nodes).T
    lags = np.unique(np.geomspace(max(_SHORTEST / nodes[1], 3), len(nodes) - 1, 100).round())
    first, lag = np.nonzero(np.arange(len(nodes))[:, None] + lags < len(nodes))
    last = first + lags[lag].astype(int)
    gap = np.hypot(x[last] - x[first], y[last] - y[first]) / (nodes[last] - nodes[first])
    first, last, gap = (each[gap < WIDEST_GAP] for each in (first, last, gap))

    swept = np.append(0, (x[:-1] * y[1:] - x[1:] * y[:-1]).cumsum())
    area = (swept[last] - swept[first] + x[last] * y[first] - x[first] * y[last]) / 2
    roundness = 4 * np.pi * np.abs(area) / ((nodes[last] - nodes[first]) * (1 + gap)) ** 2

    turned, wound, bends, sharp, ruled = (sums[last] - sums[first] for sums in _sums(line, nodes))
    # A V or a U turns by 180° at most. The further a span curls in, the wider its gap may be.
    curled = gap < WIDEST_GAP * (turned * np.sign(area) - 180) / 90
    # Travel and zigzags close up by chance: in triangles, and in shapes that turn both ways.
    convex = wound - np.abs(turned) < 90
    drawn = ((bends >= 3) & (roundness > 0.65)) | ((bends >= 4) & convex)
    drawn &= (ruled < 0.25 * (last - first)) & ((sharp < 20) | (roundness < 0.5))
    # A shape that is all of its stroke is meant, if it is closed or has more than three sides.
    whole = (last - first > 0.85 * len(nodes)) & ((bends >= 3) | (gap < _CLOSED / 2))
    good = curled & (roundness > LEAST_ROUNDNESS) & (drawn | whole & (convex | (roundness > 0.3)))
    good[good] = ~_holds_another(first[good], last[good], gap[good] < _CLOSED, len(nodes))
    return first[good], last[good], (roundness * (1 - 2 * gap) / (1 + sharp / 90))[good]


def _sums(line: Polyline, nodes: np.ndarray) -> list[np.ndarray]:
    """Running totals at each node, so that a span's total is one subtraction.

    They are of: turning; turning either way; bends; turning beyond a right angle; and nodes on
    long slanting legs, which travel has and neither ellipses nor rectangles do.
    """
    turn, legs = turns(line.vertices), np.abs(np.diff(line.vertices, axis=0))
    leg = (line.along[line.indices].searchsorted(nodes, "right") - 1).clip(max=len(legs) - 1)
    ruled = (np.hypot(*legs.T) > 0.25) & (legs.min(axis=1) > 0.2 * legs.max(axis=1))
    at_vertices = turn, np.abs(turn), np.abs(turn) > 15, (np.abs(turn) - 90).clip(min=0)
    return [*(each.cumsum()[leg] for each in at_vertices), ruled[leg].cumsum()]


def _holds_another(
    first: np.ndarray, last: np.ndarray, closed: np.ndarray, count: int
) -> np.ndarray:
    """Whether a closed span of under half its length lies in each: it is travel between loops."""
    lags, holds = last - first, np.zeros(len(first), bool)
    for least in 2 ** np.arange(2, np.log2(count), 0.5):
        small = closed & (lags < least / 2)
        soonest = np.full(count, count)
        np.minimum.at(soonest, first[small], last[small])
        soonest = np.minimum.accumulate(soonest[::-1])[::-1]
        holds |= (lags >= least) & (soonest[first] <= last)
    return holds
