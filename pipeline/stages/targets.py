"""The supervision matrix: how much of each utterance's trace lies in each box (LoopCAG eq. 4–5).

B narratives, with P points and U utterances in all, and N boxes each. The boxes that hold a point
are a set of bits, so that one operation serves 64 boxes. Box n is in word n // 64, in its byte
n % 8, at bit n // 8 % 8: one shift then gives eight neighbouring boxes a byte each to count in.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracecap.pipeline.stages.alignment import Runs, runs_of
from tracecap.store.features import Location, close_files, read_boxes
from tracecap.store.ragged import Ragged
from tracecap.store.schemas import TARGETS
from tracecap.store.shards import Tally
from tracecap.store.tables import Batch, joined, read_batches, read_table, write_batches

VERSION = 1

NO_IMAGE = (None, Location("", 0, 0, 0))
_BLOCK = 128  # boxes at once: the table of sets grows with their square
_FULL_BYTE = 255
_LOW_BITS = 0x0101010101010101
# Row p - 1, column h: h / p. Looking it up is faster than numpy's rounding to float16.
_COUNTS = np.arange(_FULL_BYTE + 1, dtype=np.float32)
_SHARES = (_COUNTS / _COUNTS[1:, None]).astype("<f2")


def supervision_matrix(
    x: Ragged, y: Ragged, owner: Ragged, utterance_offsets: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """Eq. 4, as (U, N) float16. The row of an utterance without points is NaN, never zero.

    x, y: raw coordinates. owner: each point's utterance, or -1. boxes: (B, N, 4).
    """
    runs = _short_runs(*runs_of(owner, utterance_offsets))
    _, utterance, length = runs
    blocks = np.split(boxes, range(_BLOCK, boxes.shape[1], _BLOCK), axis=1)
    hits = np.hstack([_count(_inside(x, y, block), runs, block.shape[1]) for block in blocks])

    scores = np.full((utterance_offsets[-1], boxes.shape[1]), np.nan, "<f2")
    scores[utterance] = _SHARES.take(hits + (length[:, None] - 1) * _SHARES.shape[1])
    for parted in np.flatnonzero(np.bincount(utterance) > 1):  # a long or an interrupted one
        own = utterance == parted
        scores[parted] = hits[own].sum(axis=0, dtype=np.float32) / int(length[own].sum())
    return scores


def _inside(x: Ragged, y: Ragged, boxes: np.ndarray) -> np.ndarray:
    """Eq. 5, as (words, P) sets of boxes. A point on an edge is outside."""
    x1, y1, x2, y2 = boxes.transpose(2, 0, 1)
    return _between(x, x1, x2) & _between(y, y1, y2)


def _between(values: Ragged, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """From low, high: (B, N). Along the axis, one box enters or leaves the set at each edge."""
    box = np.arange(low.shape[1])
    alone = np.zeros((-(-len(box) // 64), len(box)), "<u8")
    alone[box // 64, box] = 1 << (box % 8 * 8 + box // 8 % 8).astype(np.uint64)
    enter = _ordinals(low) + 1
    edges = np.hstack([enter, np.maximum(enter, _ordinals(high))])
    along = Ragged.cut(edges.ravel(), [edges.shape[1]] * len(edges)).in_sequence()
    order = along.argsort()
    sets = np.bitwise_xor.accumulate(alone.take(order % len(box), axis=1), axis=1)
    return sets.take(_last_passed(along[order], values.holding(_ordinals(values.values))), axis=1)


def _ordinals(values: np.ndarray) -> np.ndarray:
    """float32 as int32 in the same order, with neighbours one apart and only one zero."""
    bits = values.view(np.int32)
    return (bits & 0x7FFFFFFF) * (bits >> 31 | 1)


def _last_passed(edges: np.ndarray, points: Ragged) -> np.ndarray:
    """`edges.searchsorted(points, "right") - 1`.

    np.interp first looks beside its previous answer, which is where a trace's next point mostly is.
    Rounding cannot reach the next place: that takes 16 bits, and the way there at most 33.
    """
    places = np.arange(len(edges), dtype=np.float64)
    return np.interp(points.in_sequence(), edges, places, left=-1).astype(np.intp)


def _short_runs(first: np.ndarray, utterance: np.ndarray, length: np.ndarray) -> Runs:
    """The same runs, in parts that a byte can count."""
    parts = -(-length // _FULL_BYTE)
    run = Ragged.cut(np.arange(len(parts)).repeat(parts), parts)
    before = run.places() * _FULL_BYTE
    left = length[run.values] - before
    return Runs(first[run.values] + before, utterance[run.values], left.clip(max=_FULL_BYTE))


def _count(sets: np.ndarray, runs: Runs, boxes: int) -> np.ndarray:
    """(runs, N) uint8: how many of each run's sets hold each box."""
    first, stop = runs.first, runs.first + runs.length
    counts = np.empty((len(first), -(-boxes // 8)), "<u8")
    # Sums run from each bound to the next, so the gaps between runs need bounds as well.
    bounds = np.sort(np.append(first, stop[stop != np.append(first[1:], -1)]))
    own = bounds.searchsorted(first)
    eight = np.zeros(sets.shape[1] + 1, "<u8")  # a run may stop after the last point
    for group in range(counts.shape[1]):
        np.right_shift(sets[group // 8], group % 8, out=eight[:-1])
        eight &= _LOW_BITS
        counts[:, group] = np.add.reduceat(eight, bounds)[own]
    return counts.view(np.uint8)[:, :boxes]


def build(out: Path, narratives: Path, alignment: Path, *, root: Path, index: Path) -> Tally:
    images = images_of(narratives, index)

    def scored(batch: Batch) -> Batch:
        traced = zip(batch["image_id"], batch["x"].lengths.tolist(), strict=True)
        found = [images.get(name, NO_IMAGE) if points else NO_IMAGE for name, points in traced]
        digests, places = zip(*found, strict=True)
        regions = [place.regions for place in places]
        boxes = np.zeros((len(found), max(1, *regions), 4), np.float32)  # padding holds no point
        for row, (digest, place) in enumerate(found):
            if digest:
                boxes[row, : place.regions] = read_boxes(root, place)
        offsets = batch["utterance_points"].offsets
        scores = supervision_matrix(
            batch["x"], batch["y"], batch["point_utterance"], offsets, boxes
        )
        each = zip(digests, Ragged(scores, offsets).rows(), regions, strict=True)
        return {
            "boxes_digest": digests,
            "regions": regions,
            "scores": [digest and rows[:, :count].tobytes() for digest, rows, count in each],
        }

    batches = joined(read_batches(narratives, "image_id", "x", "y"), read_batches(alignment))
    return Tally(write_batches(out, TARGETS, map(scored, batches)))


def images_of(narratives: Path, index: Path) -> dict[str, tuple[str | None, Location]]:
    """For each of a shard's images that has features, its boxes' digest and its place."""
    close_files()
    table = _read_index(index, index.stat().st_mtime_ns)
    wanted = read_table(narratives, "image_id")["image_id"]
    rows = table.filter(pc.is_in(table["image_id"], wanted)).to_pylist()
    return {row["image_id"]: (row["boxes_digest"], Location.of(row)) for row in rows}


@lru_cache(maxsize=1)  # to read it for every shard would take time in the square of the corpus
def _read_index(index: Path, modified: int) -> pa.Table:
    return read_table(index, "image_id", "boxes_digest", *Location._fields)
