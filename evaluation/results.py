"""An evaluation as it is kept in a run's folder: scores.json and predictions.jsonl."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tracecap.errors import TracecapError
from tracecap.evaluation.bootstrap import paired
from tracecap.store.atomic import write_bytes, write_json

CONTROL = ("order-following", "grounding", "grounding-by-chance")


@dataclass(frozen=True)
class Conditions:
    """How a run is evaluated. Each choice of them has its own folder."""

    split: str = "val"
    tau: float | None = None
    reverse: bool = False
    decode: Mapping[str, object] = field(default_factory=dict)
    checkpoint: str | None = None

    def folder(self, run: Path) -> Path:
        parts = [self.split.replace("/", "_")]
        parts += [f"tau{self.tau:g}"] if self.tau is not None else []
        parts += ["reversed"] if self.reverse else []
        parts += [f"{key.removeprefix('decode.')}{v}" for key, v in sorted(self.decode.items())]
        parts += [self.checkpoint] if self.checkpoint else []
        return run / "evaluations" / "-".join(parts)


@dataclass(frozen=True)
class Result:
    scores: dict[str, Any]
    """What `evaluate --json` prints."""
    items: list[dict[str, Any]]
    """For each narrative: `image_id`, `annotator_id`, `caption`, `reference` and `scores`."""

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

    def by_key(self) -> dict[tuple[str, int], dict[str, Any]]:
        return {(item["image_id"], item["annotator_id"]): item for item in self.items}


def compare(a: Result, b: Result) -> dict[str, dict[str, float | None]]:
    """For each measure that is a mean over narratives: b - a, with its 95% interval and p."""
    first, second = a.by_key(), b.by_key()
    if unshared := sorted(first.keys() ^ second.keys()):
        raise TracecapError(
            f"The runs were evaluated on different narratives: {len(unshared):,} are in only one, "
            f"such as image {unshared[0][0]}. Evaluate both on one store."
        )
    images, comparison = [image for image, _ in first], {}
    for name in a.items[0]["scores"].keys() & b.items[0]["scores"].keys():
        values = [
            np.array([s[key]["scores"][name] for key in first], float) for s in (first, second)
        ]
        if not np.isnan(values[0] + values[1]).all():
            numbers = {"a": a.scores[name], "b": b.scores[name]} | vars(
                paired(values[0], values[1], images)
            )
            comparison[name] = {key: finite(value) for key, value in numbers.items()}
    return {name: comparison[name] for name in a.items[0]["scores"] if name in comparison}


def finite(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
