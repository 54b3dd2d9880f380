"""ROUGE's F-scores of one tokenised caption. Of several references, the best one counts."""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq


def rouge_l(prediction: str, references: Sequence[str]) -> float:
    """As pycocoevalcap has it: the best precision with the best recall, and a plain space parts."""
    said, wanted = prediction.split(" "), [reference.split(" ") for reference in references]
    common = [LCSseq.similarity(said, each) for each in wanted]
    recall = max(length / len(each) for length, each in zip(common, wanted, strict=True))
    return _f_score(max(common) / len(said), recall, beta=1.2) if prediction and recall else 0.0


def clipped_f1(prediction: str, references: Sequence[str]) -> float:
    """The standard ROUGE-1: each token of the reference can be matched once."""
    return max(_clipped(prediction.split(), reference.split()) for reference in references)


def unclipped_f(prediction: str, references: Sequence[str]) -> float:
    """LoopCAG's, as far as is known: a token counts each time if the other side has it at all."""
    return max(_unclipped(prediction.split(), reference.split()) for reference in references)


def _clipped(said: list[str], wanted: list[str]) -> float:
    matches = (Counter(said) & Counter(wanted)).total()
    return _f_score(matches / len(said), matches / len(wanted), beta=1) if matches else 0.0


def _unclipped(said: list[str], wanted: list[str]) -> float:
    common = set(said) & set(wanted)
    if not common:
        return 0.0
    precision = sum(token in common for token in said) / len(said)
    recall = sum(token in common for token in wanted) / len(wanted)
    return _f_score(precision, recall, beta=1.2)


def _f_score(precision: float, recall: float, beta: float) -> float:
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision)
