"""All that a store holds of one narrative."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tracecap.errors import BadRecord, TracecapError
from tracecap.store.features import Location, read_boxes
from tracecap.store.image_ids import canonical_id
from tracecap.store.reader import Store
from tracecap.store.tables import Row, read_rows
from tracecap.store.tau import milliseconds


@dataclass(frozen=True)
class Inspection:
    row: Row
    """The narrative's columns from every stage; see schemas.py."""
    boxes: np.ndarray
    tau_ms: int
    photograph: Path | None

    @property
    def windows(self) -> np.ndarray:
        return self.row["windows"].reshape(-1, 5)

    @property
    def has_targets(self) -> bool:
        """Whether the store has any for these features, as it has after `build-supervision`."""
        return "scores" in self.row

    @property
    def is_gradcam(self) -> bool:
        return "token_target" in self.row

    @property
    def is_predicted(self) -> bool:
        """Whether `locate` made its trace and its times."""
        return self.row.get("predicted", False)

    @property
    def targets(self) -> np.ndarray:
        """(rows, boxes), as stored: a row for each utterance, or for each of `classes`."""
        stored = self.row.get("scores") or b""
        return np.frombuffer(stored, "<f2").reshape(-1, len(self.boxes) or 1)

    @property
    def utterance_target(self) -> np.ndarray:
        """Each utterance's row of `targets`, or -1. One that names two classes has the first's."""
        points = self.row["utterance_points"]
        if not self.is_gradcam:
            return np.where((points > 0) & (len(self.targets) > 0), np.arange(len(points)), -1)
        rows = np.full(len(points), -1)
        for token in reversed(np.flatnonzero(self.row["token_target"] >= 0)):
            rows[self.row["token_utterance"][token]] = self.row["token_target"][token]
        return rows

    @property
    def scores(self) -> np.ndarray:
        """(utterances, boxes), NaN for an utterance without a target."""
        rows = self.utterance_target
        scores = np.full((len(rows), len(self.boxes)), np.nan, "<f2")
        if len(self.targets):
            scores[rows >= 0] = self.targets[rows[rows >= 0]]
        return scores

    def to_json(self) -> dict[str, Any]:
        row, targets, utterances = self.row, self.targets.tolist(), []
        for u, target in enumerate(self.utterance_target):
            utterance = {
                "text": row["utterances"][u],
                "sentence": int(row["utterance_sentence"][u]),
                "points": int(row["utterance_points"][u]),
                "scores": targets[target] if target >= 0 else None,
            }
            if self.is_gradcam:
                utterance["class"] = row["classes"][target] if target >= 0 else None
            utterances.append(utterance)
        return {
            "boxes": _shortest(self.boxes),
            "windows": _shortest(self.windows),
            "window_sentence": row["window_sentence"].tolist(),
            "utterances": utterances,
        } | ({"predicted": True} if self.is_predicted else {})


def inspect(
    store: Store, image: str, annotator: int | None, tau: float | None, features: str | None
) -> Inspection:
    """Without an annotator, the image's first narrative; without τ or features, the latest.

    Of targets from both sources, it shows those that were built last.
    """
    with suppress(BadRecord):  # then it is simply not found
        image = canonical_id(image)
    listed = _find(store, image, annotator)
    tau_ms = store.output("windows").params["tau_ms"] if tau is None else milliseconds(tau)
    outputs = [store.traced(), store.output("alignment"), store.output("sentences")]
    outputs.append(store.output("windows", tau_ms=tau_ms))
    boxes, photograph = np.empty((0, 4), np.float32), None
    if store.manifest.features:
        chosen = store.features(features)
        if store.manifest.find("targets", features=chosen.name):
            outputs.append(store.output("targets", features=chosen.name))
        index = store.index(chosen)
        for found in index.filter(pc.equal(index["image_id"], listed["image_id"])).to_pylist():
            boxes = read_boxes(store.root, Location.of(found))
            photograph = None if chosen.imported else Path(found["source"])
    row: Row = {}
    for output in outputs:
        rows = read_rows(store.checked(output.shards[listed["shard"]]))
        row |= next(islice(rows, listed["row"], None))
    return Inspection(row | listed, boxes, tau_ms, photograph)


def _find(store: Store, image: str, annotator: int | None) -> Row:
    catalog = store.catalog()
    rows = catalog.filter(pc.equal(catalog["image_id"], image)).to_pylist()
    if not rows:
        raise TracecapError(f"{store.root} has no narrative of image {image}.")
    for row in rows:
        if annotator in (None, row["annotator_id"]):
            return row
    others = ", ".join(str(row["annotator_id"]) for row in rows)
    raise TracecapError(
        f"Image {image} has no narrative by annotator {annotator}, only by {others}."
    )


def _shortest(values: np.ndarray) -> list[Any]:
    """float32 values with the fewest digits that name them: 0.2117, not 0.21170000731945038."""
    return values.astype(str).astype(float).tolist()
