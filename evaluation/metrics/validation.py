"""The metric that the trainer picks its best checkpoint by. It needs no Java."""

from __future__ import annotations

from pycocoevalcap.cider.cider import Cider

from tracecap.evaluation.metrics.python_tokenizer import tokenize


def cider(captions: list[str], references: list[list[str]]) -> float:
    said = {i: [line] for i, line in enumerate(tokenize(captions))}
    wanted = {i: tokenize(texts) for i, texts in enumerate(references)}
    return 100 * float(Cider().compute_score(wanted, said)[0])
