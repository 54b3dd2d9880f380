"""Mouse traces: from the `traces` field of a narrative to sorted arrays in known units."""

import functools
import math
import operator
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.records import convert
from tracecap.store.ragged import Ragged

MAX_POINTS = 100_000
MAX_SECONDS = 1_200
MIN_SECONDS = -10
MAX_COORDINATE = 50
"""In image widths and heights. A real pointer leaves the image, but not the screen."""
SURELY_SECONDS = 100
"""Times that all lie below this would, as milliseconds, be too short for a single word."""

_SLOWEST_STEP = 4  # a pointer reports every 4 to 17 ms, and never every 4 s
_FAR_OUTSIDE = 2


class Point(msgspec.Struct, gc=False):
    x: float
    y: float
    t: float


class _Traced(msgspec.Struct):
    traces: list[list[Point]]


# A Point as MessagePack: a map header, then three times a key, a tag and a big-endian double.
_PACKED_FIELD = 2 + 1 + 8
_PACKED_POINT = 1 + 3 * _PACKED_FIELD


@dataclass(frozen=True)
class Trace:
    """All segments joined, in order of time. The arrays are empty if there is no trace."""

    x: np.ndarray
    """(P,) float32, as a share of the image's width. Not clipped."""
    y: np.ndarray
    """(P,) float32, as a share of the image's height. Not clipped."""
    t: np.ndarray
    """(P,) int32 milliseconds."""
    strokes: np.ndarray | None = None
    """(P,) int32: the segment that each point came from. A narrative for a store has none."""


def trace_of(traces: object) -> Trace:
    """The trace in a `traces` value: a list of segments, or a flat list, of {x, y, t}.

    Its lists and numbers may be numpy's or torch's.
    """
    plain = msgspec.to_builtins(traces, enc_hook=_plain)
    return joined(convert({"traces": as_segments(plain)}, _Traced).traces, numbered=True)


def as_segments(traces: object) -> object:
    """Give missing and flat traces the standard shape. Anything else is left to be refused."""
    if traces is None or traces == "" or (isinstance(traces, float) and math.isnan(traces)):
        return []
    if not isinstance(traces, list | tuple):
        return traces
    present = [segment for segment in traces if segment is not None]
    return [present] if present and isinstance(present[0], dict) else present


def joined(segments: list[list[Point]], *, numbered: bool = False) -> Trace:
    """Join the segments, check their units, and sort them stably by time in milliseconds.

    With `numbered`, the trace keeps each point's segment in `strokes`.
    """
    points: list[Point] = functools.reduce(operator.iadd, segments, [])
    strokes = _numbers(segments) if numbered else None
    if not points:
        x, y = np.empty((2, 0), np.float32)
        return Trace(x, y, np.empty(0, np.int32), strokes)
    if len(points) > MAX_POINTS:
        raise BadRecord(
            "too many points", f"the trace has {len(points):,}; the limit is {MAX_POINTS:,}."
        )
    columns = _columns(points)
    _check_coordinates(columns[:2])
    _check_pace(columns[2])
    t = milliseconds(columns[2], "trace")
    xy = columns[:2].astype(np.float32)
    if (t[1:] < t[:-1]).any():
        order = t.argsort(kind="stable")
        xy, t = xy.take(order, axis=1), t[order]
        strokes = None if strokes is None else strokes[order]
    return Trace(xy[0], xy[1], t, strokes)


def unremarkable(points: Ragged) -> list[Trace | None]:
    """Rows of (P, 3) points, all at once. None for a row that `joined` might refuse or sort."""
    columns, first = points.values.T, points.offsets[:-1]
    xy, t = columns[:2].astype(np.float32, order="C"), _rounded(columns[2])
    odd = np.append(False, t[1:] < t[:-1])
    odd[first] = False
    # The limits themselves count as odd, since these numbers are rounded.
    odd |= (t <= 1000 * MIN_SECONDS) | (t >= 1000 * SURELY_SECONDS)
    odd |= (np.abs(xy) >= _FAR_OUTSIDE).any(axis=0)
    spans = zip(np.logical_or.reduceat(odd, first), pairwise(points.offsets.tolist()), strict=True)
    return [None if any_odd else Trace(xy[0, a:b], xy[1, a:b], t[a:b]) for any_odd, (a, b) in spans]


def milliseconds(seconds: np.ndarray, field: str) -> np.ndarray:
    """Times rounded to int32 milliseconds, once they are known to be within the limits."""
    for time in (seconds.max(), seconds.min()):
        if not MIN_SECONDS <= time <= MAX_SECONDS:
            raise BadRecord(
                "time out of range",
                f"the {field} has a time of {time:g}, and the limits are {MIN_SECONDS} to "
                f"{MAX_SECONDS:,}. Give seconds (not milliseconds) since the recording began.",
            )
    return _rounded(seconds)


def in_milliseconds(field: str, latest: float) -> BadRecord:
    return BadRecord(
        "times in milliseconds",
        f"the {field} runs to {latest:g}, at a pace that fits milliseconds and not seconds. "
        "Divide its times by 1000.",
    )


def _plain(value: object) -> object:
    if not hasattr(value, "tolist"):
        raise BadRecord("wrong field", f"the trace holds a {type(value).__name__}.")
    return value.tolist()


def _numbers(segments: list[list[Point]]) -> np.ndarray:
    return np.arange(len(segments), dtype=np.int32).repeat([len(each) for each in segments])


def _rounded(seconds: np.ndarray) -> np.ndarray:
    return np.rint(seconds * 1000).astype(np.int32)


def _columns(points: list[Point]) -> np.ndarray:
    """(3, P) float64: x, y, t.

    Points pack into rows of one size, which numpy reads without a Python step for each number.
    """
    packed = msgspec.msgpack.encode(points)
    first = len(packed) - len(points) * _PACKED_POINT + 4
    numbers = np.ndarray((3, len(points)), ">f8", packed, first, (_PACKED_FIELD, _PACKED_POINT))
    return numbers.astype(np.float64, order="C")


def _check_coordinates(xy: np.ndarray) -> None:
    reach = np.abs(xy)
    if (furthest := reach.max()) <= _FAR_OUTSIDE:
        return
    if np.isfinite(furthest) and np.median(reach.max(axis=0)) > _FAR_OUTSIDE:
        raise BadRecord(
            "coordinates in pixels",
            f"the trace reaches x = {xy[0].max():g}, y = {xy[1].max():g}, which looks like pixels "
            "or percent. Give shares of the image's width and height, from 0 to 1.",
        )
    if not furthest <= MAX_COORDINATE:
        raise BadRecord(
            "coordinate out of range",
            f"the trace has a coordinate of {xy.flat[reach.argmax()]:g}. Give shares of the "
            "image's width and height, from 0 to 1, not pixels.",
        )


def _check_pace(seconds: np.ndarray) -> None:
    if not SURELY_SECONDS < (latest := seconds.max()) <= 1000 * MAX_SECONDS:
        return
    steps = np.diff(np.unique(seconds))
    # The lower quartile, because a resting pointer sends nothing for long.
    if steps.size and np.quantile(steps, 0.25, method="lower") >= _SLOWEST_STEP:
        raise in_milliseconds("trace", latest)
