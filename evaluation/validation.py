"""The metric that the trainer picks its best checkpoint by. It needs no Java."""

from __future__ import annotations

from pycocoevalcap.cider.cider import Cider

from tracecap.evaluation.python_tokenizer import tokenize


def cider(captions: list[str], references: list[str]) -> float:
    said, wanted = (
        {i: [line] for i, line in enumerate(tokenize(t))} for t in (captions, references)
    )
    return 100 * float(Cider().compute_score(wanted, said)[0])
