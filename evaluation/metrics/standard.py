"""The standard captioning metrics, for predictions and references that are already paired."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from tracecap.errors import TracecapError, name_items
from tracecap.evaluation.metrics import ptb_tokenizer, python_tokenizer, rouge1
from tracecap.evaluation.metrics.java import JavaError
from tracecap.evaluation.metrics.meteor import meteor_score
from tracecap.evaluation.metrics.spice import spice_scores

_BLEU = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4")
METRICS = (
    *_BLEU,
    "METEOR",
    "ROUGE-L",
    "ROUGE-1-F1",
    "ROUGE-1-F1-unclipped",
    "CIDEr-D",
    "SPICE",
    "length-error",
)


@dataclass(frozen=True)
class Scores:
    values: dict[str, float | None]
    """Each of METRICS, times 100, except `length-error`, which is in tokens."""
    skipped: dict[str, str]
    """Why each metric that is None did not run."""
    tokenizer: str | None
    """Either "ptb" or "python". None if nothing was scored."""
    notes: list[str]
    per_item: dict[str, np.ndarray]
    """For each value that is a mean over items, its terms, in the order of the predictions."""

    def to_json(self) -> dict[str, Any]:
        return self.values | {
            "skipped": self.skipped,
            "tokenizer": self.tokenizer,
            "notes": self.notes,
            "items": len(self.per_item.get("CIDEr-D", ())),
        }


@dataclass(frozen=True)
class _Corpus:
    """Tokenised captions: one prediction and one group of references for each key."""

    keys: list[str]
    predictions: list[str]
    references: list[list[str]]

    def for_pycocoevalcap(self) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
        return dict(enumerate(self.references)), {i: [p] for i, p in enumerate(self.predictions)}

    def each(self, measure: Callable[[str, list[str]], float]) -> np.ndarray:
        return np.array(list(map(measure, self.predictions, self.references)))


def score(
    predictions: Mapping[str, str],
    references: Mapping[str, Sequence[str]],
    *,
    meteor: bool = True,
    spice: Path | None = None,
) -> Scores:
    """Score each prediction against the references under its key. Others are not looked at.

    `spice` is a folder that holds Stanford CoreNLP 3.6.0. A metric whose Java program fails is
    None, with the cause under `skipped`.
    """
    _check_paired(predictions, references)
    corpus, tokenizer, notes = _tokenize(predictions, references)
    if not any(chain.from_iterable(corpus.references)):
        raise TracecapError("No reference holds a word, so there is nothing to score against.")

    values, per_item, skipped = _bleu(corpus), _item_scores(corpus), {}
    if not meteor:
        skipped["METEOR"] = "turned off"
    else:
        try:
            values["METEOR"] = 100 * meteor_score(corpus.predictions, corpus.references)
        except JavaError as error:
            skipped["METEOR"] = str(error)
    if spice is None:
        skipped["SPICE"] = "it runs only when given a folder that holds Stanford CoreNLP 3.6.0"
    else:
        try:
            per_item["SPICE"] = 100 * spice_scores(corpus.predictions, corpus.references, spice)
        except JavaError as error:
            skipped["SPICE"] = str(error)

    values |= {name: float(terms.mean()) for name, terms in per_item.items()}
    ordered = {name: values.get(name) for name in METRICS}
    return Scores(ordered, skipped, tokenizer, notes + _caveats(corpus), per_item)


def _check_paired(predictions: Mapping[str, str], references: Mapping[str, Sequence[str]]) -> None:
    if not predictions:
        raise TracecapError("There are no predictions to score.")
    if orphans := [key for key in predictions if not references.get(key)]:
        raise TracecapError(f"Predictions without a reference: {name_items(orphans)}.")
    if any(isinstance(references[key], str) for key in predictions):
        raise TypeError("An item's references are a list of captions, even when there is one.")


def _tokenize(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]]
) -> tuple[_Corpus, str, list[str]]:
    """The corpus, the tokenizer's name and any note. Both sides always get the same tokenizer."""
    groups = [references[key] for key in predictions]
    captions = list(chain(predictions.values(), *groups))
    try:
        lines, tokenizer, notes = iter(ptb_tokenizer.tokenize(captions)), "ptb", []
    except JavaError as error:
        lines, tokenizer = iter(python_tokenizer.tokenize(captions)), "python"
        notes = [f"The Python tokenizer stood in for PTB's: {error}"]
    said = list(islice(lines, len(predictions)))
    wanted = [list(islice(lines, len(group))) for group in groups]
    return _Corpus(list(predictions), said, wanted), tokenizer, notes


def _bleu(corpus: _Corpus) -> dict[str, float]:
    scores, _ = Bleu(len(_BLEU)).compute_score(*corpus.for_pycocoevalcap(), verbose=0)
    return {name: 100 * value for name, value in zip(_BLEU, scores, strict=True)}


def _item_scores(corpus: _Corpus) -> dict[str, np.ndarray]:
    return {
        "ROUGE-L": 100 * corpus.each(_rouge_l),
        "ROUGE-1-F1": 100 * corpus.each(rouge1.clipped_f1),
        "ROUGE-1-F1-unclipped": 100 * corpus.each(rouge1.unclipped_f),
        "CIDEr-D": 100 * Cider().compute_score(*corpus.for_pycocoevalcap())[1],
        "length-error": corpus.each(_length_error),
    }


def _rouge_l(prediction: str, references: list[str]) -> float:
    """pycocoevalcap would give full marks to an empty prediction for an empty reference."""
    return Rouge().calc_score([prediction], references) if prediction else 0.0


def _length_error(prediction: str, references: list[str]) -> float:
    """Averaged over the references, as CIDEr-D's length penalty is."""
    return fmean(abs(len(prediction.split()) - len(text.split())) for text in references)


def _caveats(corpus: _Corpus) -> list[str]:
    notes = []
    for what, has_words in (
        ("Empty predictions, scored as 0", map(bool, corpus.predictions)),
        ("Items with an empty reference", map(all, corpus.references)),
    ):
        if empty := [key for key, fine in zip(corpus.keys, has_words, strict=True) if not fine]:
            notes.append(f"{what} ({len(empty):,} of {len(corpus.keys):,}): {name_items(empty)}.")
    if len(corpus.keys) == 1:
        notes.append("CIDEr-D is always 0 on a single item: it weighs words by rarity among items.")
    return notes
