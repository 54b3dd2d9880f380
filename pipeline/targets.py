"""The supervision matrix: how much of each utterance's trace lies in each box (LoopCAG eq. 4–5).

P points, U utterances, N boxes.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from tracecap.store.features import Location, close_files, read_boxes
from tracecap.store.schemas import TARGETS
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, joined, read_rows, read_table, write_rows

VERSION = 1
_POINTS_AT_ONCE = 1 << 14


def supervision_matrix(
    x: np.ndarray, y: np.ndarray, owner: np.ndarray, utterances: int, boxes: np.ndarray
) -> np.ndarray:
    """Eq. 4, as (U, N) float16. The row of an utterance without points is NaN, never zero.

    x, y: (P,) raw coordinates. owner: (P,) each point's utterance, or -1. boxes: (N, 4).
    """
    hits = np.zeros((utterances + 1, len(boxes)), np.float32)  # the last row takes owner -1
    for start in range(0, len(x), _POINTS_AT_ONCE):
        some = slice(start, start + _POINTS_AT_ONCE)
        # An utterance's points come in runs, so summing runs beats a one-hot product.
        runs = np.flatnonzero(np.diff(owner[some], prepend=-2))
        inside = _inside(x[some], y[some], boxes)
        np.add.at(hits, owner[some][runs], np.add.reduceat(inside, runs, 1, np.uint16).T)
    points = np.bincount(owner + 1, minlength=utterances + 1)[1:, None].astype(np.float32)
    with np.errstate(invalid="ignore"):
        return (hits[:-1] / points).astype("<f2")


def _inside(x: np.ndarray, y: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Eq. 5, as (N, P). A point on an edge is outside."""
    x1, y1, x2, y2 = boxes.T[:, :, None]
    return (x1 < x) & (x < x2) & (y1 < y) & (y < y2)


def build(out: Path, narratives: Path, alignment: Path, *, root: Path, index: Path) -> Tally:
    close_files()
    table = read_table(index, "image_id", "boxes_digest", *Location._fields)
    wanted = read_table(narratives, "image_id")["image_id"]
    table = table.filter(pc.is_in(table["image_id"], wanted))
    images = {image["image_id"]: image for image in table.to_pylist()}

    def scored(row: Row) -> Row:
        image = images.get(row["image_id"])
        if image is None or len(row["x"]) == 0:
            return {"boxes_digest": None, "regions": 0, "scores": None}
        boxes = read_boxes(root, Location.of(image))
        utterances = len(row["utterance_points"])
        scores = supervision_matrix(row["x"], row["y"], row["point_utterance"], utterances, boxes)
        return {
            "boxes_digest": image["boxes_digest"],
            "regions": len(boxes),
            "scores": scores.tobytes(),
        }

    rows = joined(read_rows(narratives, "image_id", "x", "y"), read_rows(alignment))
    return Tally(write_rows(out, TARGETS, map(scored, rows)))
