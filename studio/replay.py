"""One narrative of the store, as the page plays it back. Times are milliseconds."""

import numpy as np

from tracecap.pipeline.extractors.grid import is_grid
from tracecap.pipeline.upkeep.inspection import Inspection, inspect
from tracecap.store.tau import milliseconds
from tracecap.studio.drawing import Reply, rounded
from tracecap.studio.guards import Refused
from tracecap.studio.library import Library


def replay(library: Library, tau: float | None, image: str, annotator: int | None) -> Reply:
    """With the windows of the run's τ, if the store has them."""
    if not (annotators := library.annotators(image)):
        raise Refused(404, "The store has no narrative of this image.")
    store, features = library.store, library.features
    tau = tau if tau and store.manifest.find("windows", tau_ms=milliseconds(tau)) else None
    found = inspect(store, image, annotator, tau, features.name)
    row = found.row
    return {
        "annotator": row["annotator_id"],
        "annotators": annotators,
        "boxes": rounded(found.boxes),
        "grid": is_grid(features.extractor["detector"]),
        "source": "gradcam" if found.is_gradcam else "trace",
        "words": _words(found),
        "x": rounded(row["x"]),
        "y": rounded(row["y"]),
        "t": row["t"].tolist(),
        "sentences": np.append(row["utterance_sentence"], -1)[row["point_utterance"]].tolist(),
        "tau": found.tau_ms,
        "windows": rounded(found.windows[:, :4]),
        "windowSentences": row["window_sentence"].tolist(),
    }


def _words(found: Inspection) -> list[Reply]:
    columns = (found.row[name] for name in ("utterances", "utterance_sentence", "starts", "ends"))
    return [
        {
            "text": f" {text}",
            "sentence": int(sentence),
            "start": int(start),
            "end": int(end),
            "weights": None if np.isnan(target).any() else rounded(target),
        }
        for text, sentence, start, end, target in zip(*columns, found.scores, strict=True)
    ]
