"""SPICE, from pycocoevalcap's jar and the user's copy of Stanford CoreNLP 3.6.0."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from tracecap.evaluation.metrics.java import JARS, JavaError, complaint, java_version, run_java

_CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
_CORENLP_ZIP = "https://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"
_NEWEST_JAVA = 11


def spice_scores(
    predictions: Sequence[str], references: Sequence[Sequence[str]], corenlp: Path
) -> np.ndarray:
    """The F-score of each tokenised caption. Nothing is downloaded, and no cache is kept."""
    jars = [JARS / "spice" / "spice-1.0.jar", *(_find(corenlp, name) for name in _CORENLP_JARS)]
    if (version := java_version()) > _NEWEST_JAVA:
        raise JavaError(f"SPICE needs Java {_NEWEST_JAVA} or older, and this is Java {version}")
    items = [
        {"image_id": index, "test": prediction, "refs": group}
        for index, (prediction, group) in enumerate(zip(predictions, references, strict=True))
    ]
    program = ["-Xmx8G", "-cp", os.pathsep.join(map(str, jars)), "edu.anu.spice.SpiceScorer"]
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in.json"), Path(scratch, "out.json")
        source.write_bytes(msgspec.json.encode(items))
        result = run_java(
            [*program, source, "-out", target, "-silent"],
            timeout=600 + 2 * sum(1 + len(group) for group in references),
        )
        try:
            return _read_scores(target, len(items))
        except (OSError, LookupError, msgspec.DecodeError):
            raise JavaError(f"SPICE did not score every item: {complaint(result)}") from None


def _find(folder: Path, name: str) -> Path:
    for jar in (folder / name, *folder.glob(f"*/{name}")):
        if jar.is_file():
            return jar.absolute()
    raise JavaError(f"{name} is not in {folder}. Unpack {_CORENLP_ZIP} there")


def _read_scores(path: Path, count: int) -> np.ndarray:
    """SPICE writes null for an F-score that is undefined, which earns nothing."""
    results = msgspec.json.decode(path.read_bytes())
    scores = {int(item["image_id"]): item["scores"]["All"]["f"] for item in results}
    return np.array([scores[index] or 0.0 for index in range(count)])
