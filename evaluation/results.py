"""An evaluation as it is kept in a run's folder: scores.json and predictions.jsonl."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tracecap.errors import TracecapError
from tracecap.evaluation.bootstrap import Difference, interval, paired
from tracecap.evaluation.measures.circling import Circling
from tracecap.evaluation.measures.measure import Measure
from tracecap.evaluation.metrics.standard import Item, Scores
from tracecap.files.atomic import write_bytes, write_json

_NO_CIRCLING = Circling({}, None)


@dataclass(frozen=True)
class Result:
    scores: dict[str, Any]
    """What `evaluate --json` prints."""
    items: list[dict[str, Any]]
    """The lines of predictions.jsonl."""

    @classmethod
    def of(
        cls,
        items: list[Item],
        scores: Scores,
        measures: dict[str, Measure] | None = None,
        circling: Circling = _NO_CIRCLING,
    ) -> Result:
        """The metrics, and each measure's mean and interval."""
        images = [item.image for item in items]
        metrics = {name: Measure(values) for name, values in scores.per_item.items()}
        measures = metrics | (measures or {}) | circling.measures(images)
        lines = [_line(index, item, measures) for index, item in enumerate(items)]
        for place, trials in circling.by_place(images).items():
            lines[place]["trials"] = trials
        means = {name: each.mean for name, each in measures.items()}
        skipped = {name: each.needs for name, each in measures.items() if means[name] is None}
        intervals = {
            name: [*map(_finite, interval(each.values, images, each.weights))]
            for name, each in measures.items()
            if name not in skipped
        }
        scores = replace(scores, values=scores.values | means, skipped=scores.skipped | skipped)
        scores.notes.extend(circling.notes())
        return cls(scores.to_json() | {"items": len(items), "intervals": intervals}, lines)

    def write(self, folder: Path) -> None:
        (folder / "scores.json").unlink(missing_ok=True)  # it vouches for the predictions
        write_bytes(folder / "predictions.jsonl", msgspec.json.Encoder().encode_lines(self.items))
        write_json(folder / "scores.json", self.scores)

    @classmethod
    def read(cls, folder: Path) -> Result | None:
        try:
            scores = json.loads((folder / "scores.json").read_bytes())
            lines = (folder / "predictions.jsonl").read_bytes().splitlines()
            return cls(scores, [json.loads(line) for line in lines])
        except (FileNotFoundError, ValueError):
            return None

    @property
    def unit(self) -> str:
        """What each caption was written for."""
        return "image" if "references" in self.items[0] else "narrative"

    def captioned(self) -> list[Item]:
        """The items as they were scored."""
        return [
            Item(image, annotator, line["caption"], line.get("references") or [line["reference"]])
            for (image, annotator), line in self.by_key().items()
        ]

    def by_key(self) -> dict[tuple[str, int | None], dict[str, Any]]:
        return {(item["image_id"], item["annotator_id"]): item for item in self.items}


def _line(index: int, item: Item, measures: Mapping[str, Measure]) -> dict[str, Any]:
    image, annotator, caption, references = item
    line: dict[str, Any] = {"image_id": image, "annotator_id": annotator, "caption": caption}
    line |= {"references": references} if annotator is None else {"reference": references[0]}
    line["scores"] = {name: _finite(each.values[index]) for name, each in measures.items()}
    weights = {name: each.weights for name, each in measures.items() if each.weights is not None}
    return line | ({"mentions": {n: int(w[index]) for n, w in weights.items()}} if weights else {})


def compare(a: Result, b: Result) -> dict[str, dict[str, float | None]]:
    """For each measure that is a mean over captions or mentions: b - a, its 95% interval and p.

    Those of the references are left out, as they are the same for any run.
    """
    comparison = {}
    for name in a.items[0]["scores"]:
        if name.startswith("reference-") or name not in b.items[0]["scores"]:
            continue
        if math.isfinite((change := difference([a], [b], name)).mean):
            numbers = {"a": a.scores[name], "b": b.scores[name]} | vars(change)
            comparison[name] = {key: _finite(value) for key, value in numbers.items()}
    return comparison


def difference(a: Sequence[Result], b: Sequence[Result], name: str) -> Difference:
    """Paired by caption. Several seeds are pooled: it covers the choice of images, not of seeds."""
    keys = a[0].by_key().keys()
    keyed = [[result.by_key() for result in results] for results in (a, b)]
    if unshared := {key for side in keyed for items in side for key in items.keys() ^ keys}:
        raise TracecapError(
            f"The runs were evaluated on different narratives: {len(unshared):,} are in only one, "
            f"such as image {min(image for image, _ in unshared)}. Evaluate both on one split of "
            "one store."
        )
    sides = [[items[key] for items in side for key in keys] for side in keyed]
    images = [item["image_id"] for item in sides[0]]
    before, after = (np.array([item["scores"].get(name) for item in side], float) for side in sides)
    weighted = all(name in side[0].get("mentions", ()) for side in sides)
    weights = [np.array([item["mentions"][name] for item in side]) for side in sides if weighted]
    return paired(before, after, images, weights)


def _finite(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
