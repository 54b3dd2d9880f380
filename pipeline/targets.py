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


def supervision_matrix(
    x: np.ndarray, y: np.ndarray, owner: np.ndarray, utterances: int, boxes: np.ndarray
) -> np.ndarray:
    """Eq. 4, as (U, N) float16. The row of an utterance without points is NaN, never zero.

    x, y: (P,) raw coordinates. owner: (P,) each point's utterance, or -1. boxes: (N, 4).
    """
    # With the points in order of utterance, each sum is over one run: no one-hot product needed.
    order = owner.argsort(kind="stable")
    edges = owner.take(order).searchsorted(np.arange(utterances + 1, dtype=owner.dtype))
    points = edges[1:] - edges[:-1]
    spoken = points > 0
    inside = _inside(x.take(order), y.take(order), boxes)
    counter = np.min_scalar_type(points.max())  # mostly one byte, which needs no cast
    hits = np.add.reduceat(inside.view(np.uint8), edges[:-1][spoken], axis=1, dtype=counter)
    scores = np.full((utterances, len(boxes)), np.nan, "<f2")
    scores[spoken] = hits.T / points[spoken, None].astype(np.float32)
    return scores


def _inside(x: np.ndarray, y: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Eq. 5, as (N, P). A point on an edge is outside."""
    x1, y1, x2, y2 = boxes.T[:, :, None]
    with np.errstate():  # which also restores the buffer's size
        np.setbufsize(64)  # or numpy copies the broadcast edges into its buffer first
        inside = x1 < x
        inside &= x < x2
        inside &= y1 < y
        inside &= y < y2
    return inside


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
