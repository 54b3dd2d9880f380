"""One narrative of the store, as the page plays it back. Times are milliseconds."""

from __future__ import annotations

from typing import Any

import numpy as np

from tracecap import Captioner
from tracecap.store.inspection import Inspection, inspect
from tracecap.store.tau import milliseconds
from tracecap.studio.drawing import spellings
from tracecap.studio.guards import Refused
from tracecap.studio.library import Library


def replay(
    library: Library, captioner: Captioner, image: str, annotator: int | None
) -> dict[str, Any]:
    """With the windows of the run's τ, if the store has them."""
    if not (annotators := library.annotators(image)):
        raise Refused(404, "The store has no narrative of this image.")
    store, features = library.store, library.features
    has_tau = store.manifest.find("windows", tau_ms=milliseconds(captioner.tau))
    found = inspect(store, image, annotator, captioner.tau if has_tau else None, features.name)
    row, by_class = found.row, "token_target" in found.row
    return {
        "annotator": row["annotator_id"],
        "annotators": annotators,
        "boxes": _rounded(found.boxes),
        "grid": features.extractor["detector"] == "grid",
        "source": "gradcam" if by_class else "trace",
        "words": _tokens(found) if by_class else _utterances(found),
        "x": _rounded(row["x"]),
        "y": _rounded(row["y"]),
        "t": row["t"].tolist(),
        "sentences": np.append(row["utterance_sentence"], -1)[row["point_utterance"]].tolist(),
        "tau": found.tau_ms,
        "windows": _rounded(found.windows[:, :4]),
        "windowSentences": row["window_sentence"].tolist(),
    }


def _utterances(found: Inspection) -> list[dict[str, Any]]:
    """A trace gives each utterance a target."""
    pairs = enumerate(zip(found.row["utterances"], found.scores, strict=True))
    return [_word(found, u, f" {text}", scores) for u, (text, scores) in pairs]


def _tokens(found: Inspection) -> list[dict[str, Any]]:
    """Grad-CAM gives one to each token that names a class."""
    row = found.row
    maps = np.frombuffer(row["scores"] or b"", "<f2").reshape(-1, len(found.boxes))
    columns = zip(
        row["token_utterance"], spellings(row["tokens"]), row["token_target"], strict=True
    )
    return [_word(found, u, text, maps[k] if k >= 0 else None) for u, text, k in columns]


def _word(found: Inspection, u: int, text: str, target: np.ndarray | None) -> dict[str, Any]:
    return {
        "text": text,
        "sentence": int(found.row["utterance_sentence"][u]),
        "start": int(found.row["starts"][u]),
        "end": int(found.row["ends"][u]),
        "weights": None if target is None or np.isnan(target).any() else _rounded(target),
    }


def _rounded(values: np.ndarray) -> list[Any]:
    return values.astype(float).round(4).tolist()
