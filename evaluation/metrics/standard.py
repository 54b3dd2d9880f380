"""The standard captioning metrics, for predictions and references that are already paired."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from tracecap.errors import TracecapError, name_items
from tracecap.evaluation.metrics import character_tokenizer, ptb_tokenizer, python_tokenizer, rouge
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
MAX_WORDS = 500
"""In a caption, for METEOR and SPICE. Aligning or parsing it takes steeply longer as it grows."""
UNFIT = "it cannot take"
"""Begins the reason for a skip that the captions themselves cause, so that no retry would help."""

_WORD = re.compile(r"[^\W_]+|\S")  # METEOR parts a-a-a further than the tokenizers do


@dataclass(frozen=True)
class Scores:
    values: dict[str, float | None]
    """Each of METRICS, times 100, except `length-error`, which is in tokens."""
    skipped: dict[str, str]
    """Why each metric that is None did not run."""
    tokenizer: str | None
    """One of "ptb", "python" or "character". None if nothing was scored."""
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

    def each(self, measure: Callable[[str, list[str]], float]) -> np.ndarray:
        return np.array(list(map(measure, self.predictions, self.references)))

    def keys_where(self, holds: Callable[[str, list[str]], bool]) -> list[str]:
        return list(compress(self.keys, self.each(holds)))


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
    corpus, tokenizer, notes = _tokenize(predictions, [references[key] for key in predictions])
    if not any(chain.from_iterable(corpus.references)):
        raise TracecapError("No reference holds a word, so there is nothing to score against.")

    values, per_item = _in_python(corpus)
    skipped = {
        "METEOR": "turned off",
        "SPICE": "it runs only when given a folder that holds Stanford CoreNLP 3.6.0",
    }
    if unfit := _unfit_for_java(corpus, tokenizer):
        skipped, meteor, spice = dict.fromkeys(skipped, unfit), False, None
    try:
        if meteor:
            values["METEOR"] = 100 * meteor_score(corpus.predictions, corpus.references)
    except JavaError as error:
        skipped["METEOR"] = str(error)
    try:
        if spice:
            per_item["SPICE"] = 100 * spice_scores(corpus.predictions, corpus.references, spice)
    except JavaError as error:
        skipped["SPICE"] = str(error)

    values |= {name: float(terms.mean()) for name, terms in per_item.items()}
    skipped = {name: reason for name, reason in skipped.items() if name not in values}
    ordered = {name: values.get(name) for name in METRICS}
    return Scores(ordered, skipped, tokenizer, notes + _caveats(corpus, tokenizer), per_item)


def _tokenize(
    predictions: Mapping[str, str], groups: list[Sequence[str]]
) -> tuple[_Corpus, str, list[str]]:
    """The corpus, the tokenizer's name and any note. Both sides always get the same tokenizer."""
    captions = list(chain(predictions.values(), *groups))
    try:
        if character_tokenizer.suits(groups):
            lines, tokenizer = iter(character_tokenizer.tokenize(captions)), "character"
            notes = ["The references' script has no spaces, so captions are scored by characters."]
        else:
            lines, tokenizer, notes = iter(ptb_tokenizer.tokenize(captions)), "ptb", []
    except JavaError as error:
        lines, tokenizer = iter(python_tokenizer.tokenize(captions)), "python"
        notes = [f"The Python tokenizer stood in for PTB's: {error}"]
    said = list(islice(lines, len(predictions)))
    wanted = [list(islice(lines, len(group))) for group in groups]
    return _Corpus(list(predictions), said, wanted), tokenizer, notes


def _in_python(corpus: _Corpus) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The metrics that are pooled over the corpus, and those that each item has."""
    pairs = dict(enumerate(corpus.references)), {i: [p] for i, p in enumerate(corpus.predictions)}
    bleu, _ = Bleu(len(_BLEU)).compute_score(*pairs, verbose=0)
    return {name: 100 * value for name, value in zip(_BLEU, bleu, strict=True)}, {
        "ROUGE-L": 100 * corpus.each(rouge.rouge_l),
        "ROUGE-1-F1": 100 * corpus.each(rouge.clipped_f1),
        "ROUGE-1-F1-unclipped": 100 * corpus.each(rouge.unclipped_f),
        "CIDEr-D": 100 * Cider().compute_score(*pairs)[1],
        "length-error": corpus.each(_length_error),
    }


def _length_error(prediction: str, references: list[str]) -> float:
    """Averaged over the references, as CIDEr-D's length penalty is."""
    return fmean(abs(len(prediction.split()) - len(text.split())) for text in references)


def _unfit_for_java(corpus: _Corpus, tokenizer: str) -> str | None:
    def is_long(prediction: str, references: list[str]) -> bool:
        return any(len(_WORD.findall(text)) > MAX_WORDS for text in (prediction, *references))

    if tokenizer == "character":
        return f"{UNFIT} characters, as it matches English words"
    if long := corpus.keys_where(is_long):
        return f"{UNFIT} a caption of over {MAX_WORDS} words. Shorten those of {name_items(long)}"
    return None


def _caveats(corpus: _Corpus, tokenizer: str) -> list[str]:
    flagged = {
        "Empty predictions, scored as 0": corpus.keys_where(lambda said, _: not said),
        "Items with an empty reference": corpus.keys_where(lambda _, wanted: not all(wanted)),
    }
    if tokenizer != "character":
        few = corpus.keys_where(lambda _, wanted: any(map(character_tokenizer.is_unspaced, wanted)))
        flagged["Items in a script without spaces, too few to score all by characters"] = few
    notes = [
        f"{what} ({len(keys):,} of {len(corpus.keys):,}): {name_items(keys)}."
        for what, keys in flagged.items()
        if keys
    ]
    if len(corpus.keys) == 1:
        notes.append("CIDEr-D is always 0 on a single item: it weighs words by rarity among items.")
    return notes
