"""One narrative of the store, as the page plays it back. Times are milliseconds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tracecap.pipeline.upkeep.inspection import Inspection, inspect
from tracecap.studio.guards import Refused
from tracecap.studio.library import Library

if TYPE_CHECKING:
    from tracecap.model.run import Run


def replay(library: Library, run: Run | None, image: str, annotator: int | None) -> dict[str, Any]:
    """With the windows of the run's τ, if the store has them."""
    if not (annotators := library.annotators(image)):
        raise Refused(404, "The store has no narrative of this image.")
    store, features = library.store, library.features
    tau_ms = run.record.tau_ms if run else None
    tau = tau_ms / 1000 if tau_ms and store.manifest.find("windows", tau_ms=tau_ms) else None
    found = inspect(store, image, annotator, tau, features.name)
    row = found.row
    return {
        "annotator": row["annotator_id"],
        "annotators": annotators,
        "boxes": _rounded(found.boxes),
        "grid": features.extractor["detector"] == "grid",
        "source": "gradcam" if found.is_gradcam else "trace",
        "words": _words(found),
        "x": _rounded(row["x"]),
        "y": _rounded(row["y"]),
        "t": row["t"].tolist(),
        "sentences": np.append(row["utterance_sentence"], -1)[row["point_utterance"]].tolist(),
        "tau": found.tau_ms,
        "windows": _rounded(found.windows[:, :4]),
        "windowSentences": row["window_sentence"].tolist(),
    }


def _words(found: Inspection) -> list[dict[str, Any]]:
    columns = (found.row[name] for name in ("utterances", "utterance_sentence", "starts", "ends"))
    return [
        {
            "text": f" {text}",
            "sentence": int(sentence),
            "start": int(start),
            "end": int(end),
            "weights": None if np.isnan(target).any() else _rounded(target),
        }
        for text, sentence, start, end, target in zip(*columns, found.scores, strict=True)
    ]


def _rounded(values: np.ndarray) -> list[Any]:
    return values.astype(float).round(4).tolist()
