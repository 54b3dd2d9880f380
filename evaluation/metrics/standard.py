"""The standard captioning metrics, for predictions and references that are already paired."""

import logging
import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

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

log = logging.getLogger(__name__)


class Item(NamedTuple):
    image: str
    annotator: int | str | None
    """None for a caption of the whole image, which has all of the image's references."""
    caption: str | None
    """None if none was asked for."""
    references: list[str]

    @property
    def texts(self) -> list[str]:
        return [self.caption or "", *self.references]

    @property
    def key(self) -> str:
        return self.image if self.annotator is None else f"{self.image}/{self.annotator}"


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
    """For each value that is a mean over items, its terms."""

    def to_json(self) -> dict[str, Any]:
        return self.values | {
            "skipped": self.skipped,
            "tokenizer": self.tokenizer,
            "notes": self.notes,
            "items": len(self.per_item.get("CIDEr-D", ())),
        }


def score(items: Sequence[Item], *, meteor: bool = True, spice: Path | None = None) -> Scores:
    """Score each item's caption against its references.

    `spice` is a folder that holds Stanford CoreNLP 3.6.0. A metric whose Java program fails is
    None, with the cause under `skipped`.
    """
    log.info("Scoring.")
    items, tokenizer, notes = _tokenize(items)
    said, wanted = [item.caption or "" for item in items], [item.references for item in items]
    if not any(chain(*wanted)):
        raise TracecapError("No reference holds a word, so there is nothing to score against.")

    values, per_item = _in_python(said, wanted)
    skipped = {
        "METEOR": "turned off",
        "SPICE": "it runs only when given a folder that holds Stanford CoreNLP 3.6.0",
    }
    if unfit := _unfit_for_java(items, tokenizer):
        skipped, meteor, spice = dict.fromkeys(skipped, unfit), False, None
    try:
        if meteor:
            values["METEOR"] = 100 * meteor_score(said, wanted)
    except JavaError as error:
        skipped["METEOR"] = str(error)
    try:
        if spice:
            per_item["SPICE"] = 100 * spice_scores(said, wanted, spice)
    except JavaError as error:
        skipped["SPICE"] = str(error)

    values |= {name: float(terms.mean()) for name, terms in per_item.items()}
    skipped = {name: reason for name, reason in skipped.items() if name not in values}
    ordered = {name: values.get(name) for name in METRICS}
    return Scores(ordered, skipped, tokenizer, notes + _caveats(items, tokenizer), per_item)


def listing(what: str, keys: list[str], among: Sized) -> list[str]:
    """A note that counts and names them, if there are any."""
    return [f"{what} ({len(keys):,} of {len(among):,}): {name_items(keys)}."] if keys else []


def _tokenize(items: Sequence[Item]) -> tuple[list[Item], str, list[str]]:
    """The items, the tokenizer's name and any note. Both sides always get the same tokenizer."""
    captions = [text for item in items for text in item.texts]
    try:
        if character_tokenizer.suits([item.references for item in items]):
            lines, tokenizer = iter(character_tokenizer.tokenize(captions)), "character"
            notes = ["The references' script has no spaces, so captions are scored by characters."]
        else:
            lines, tokenizer, notes = iter(ptb_tokenizer.tokenize(captions)), "ptb", []
    except JavaError as error:
        lines, tokenizer = iter(python_tokenizer.tokenize(captions)), "python"
        notes = [f"The Python tokenizer stood in for PTB's: {error}"]
    items = [Item(*old[:2], next(lines), [*islice(lines, len(old.references))]) for old in items]
    return items, tokenizer, notes


def _in_python(
    said: list[str], wanted: list[list[str]]
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The metrics that are pooled over the corpus, and those that each item has."""
    pairs = dict(enumerate(wanted)), {index: [text] for index, text in enumerate(said)}
    bleu, _ = Bleu(len(_BLEU)).compute_score(*pairs, verbose=0)
    return {name: 100 * value for name, value in zip(_BLEU, bleu, strict=True)}, {
        "ROUGE-L": 100 * np.array([*map(rouge.rouge_l, said, wanted)]),
        "ROUGE-1-F1": 100 * np.array([*map(rouge.clipped_f1, said, wanted)]),
        "ROUGE-1-F1-unclipped": 100 * np.array([*map(rouge.unclipped_f, said, wanted)]),
        "CIDEr-D": 100 * Cider().compute_score(*pairs)[1],
        "length-error": np.array([*map(_length_error, said, wanted)]),
    }


def _length_error(prediction: str, references: list[str]) -> float:
    """Averaged over the references, as CIDEr-D's length penalty is."""
    return fmean(abs(len(prediction.split()) - len(text.split())) for text in references)


def _unfit_for_java(items: list[Item], tokenizer: str) -> str | None:
    if tokenizer == "character":
        return f"{UNFIT} characters, as it matches English words"
    if long := [i.key for i in items if any(len(_WORD.findall(t)) > MAX_WORDS for t in i.texts)]:
        return f"{UNFIT} a caption of over {MAX_WORDS} words. Shorten those of {name_items(long)}"
    return None


def _caveats(items: list[Item], tokenizer: str) -> list[str]:
    empty = [item.key for item in items if not item.caption]
    notes = listing("Empty predictions, scored as 0", empty, items)
    empty = [item.key for item in items if not all(item.references)]
    notes += listing("Items with an empty reference", empty, items)
    if tokenizer != "character":
        few = [i.key for i in items if any(map(character_tokenizer.is_unspaced, i.references))]
        notes += listing("Items without spaces, too few to score all by characters", few, items)
    if len(items) == 1:
        notes.append("CIDEr-D is always 0 on a single item: it weighs words by rarity among items.")
    return notes
