"""METEOR 1.5, from pycocoevalcap's jar.

It runs once over two files. pycocoevalcap's line-by-line dialogue gives the same scores, but it
breaks on "|||" in a caption and waits for ever on a Java process that has stopped answering.
"""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tracecap.evaluation.metrics.java import JARS, JavaError, complaint, run_java


def meteor_score(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The corpus score of tokenised captions. It pools counts, so it is not a mean over items."""
    # Every item needs as many references. Only the best one counts, so repeats change nothing.
    width = max(map(len, references))
    padded = [group[min(i, len(group) - 1)] for group in references for i in range(width)]
    folder = JARS / "meteor"
    # Left to find the paraphrases itself, the jar fails on a path with a space in it.
    options = ["-l", "en", "-norm", "-r", str(width), "-a", str(folder / "data/paraphrase-en.gz")]
    with tempfile.TemporaryDirectory() as scratch:
        files = {Path(scratch, "test"): predictions, Path(scratch, "refs"): padded}
        for path, lines in files.items():
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        result = run_java(
            ["-Xmx2G", "-jar", folder / "meteor-1.5.jar", *files, *options],
            timeout=300 + len(padded) / 5,
        )
    if final := re.search(r"^Final score:\s+(\d\S*)", result.stdout, re.MULTILINE):
        return float(final[1])
    raise JavaError(f"METEOR ended without a score: {complaint(result)}")
