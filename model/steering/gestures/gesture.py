"""A gesture: the part of a stroke that points at one thing."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tracecap.model.steering.gestures.strokes import Span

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


def over(xy: np.ndarray, span: Span, kind: Kind) -> Gesture:
    points = xy[slice(*span)]
    return Gesture(*span, kind, np.concatenate([points.min(axis=0), points.max(axis=0)]))


def at(xy: np.ndarray, start: int, stop: int, middle: int) -> Gesture:
    return Gesture(start, stop, Kind.POINT, np.tile(xy[middle], 2))
