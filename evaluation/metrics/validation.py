"""The metric that the trainer picks its best checkpoint by. It needs no Java."""

from pycocoevalcap.cider.cider import Cider

from tracecap.evaluation.metrics import character_tokenizer, python_tokenizer


def cider(captions: list[str], references: list[list[str]]) -> float:
    tokenizer = character_tokenizer if character_tokenizer.suits(references) else python_tokenizer
    said = {i: [line] for i, line in enumerate(tokenizer.tokenize(captions))}
    wanted = {i: tokenizer.tokenize(texts) for i, texts in enumerate(references)}
    return 100 * float(Cider().compute_score(wanted, said)[0])
