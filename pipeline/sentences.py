"""Sentences (LoopCAG §3.3) and tokens, each tied to the utterance that it came from."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import regex

from tracecap.store.schemas import SENTENCES
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, read_rows, write_rows
from tracecap.store.tokens import tokenize

VERSION = 1

_FULL_STOP = regex.compile(r"(?<!\d)\.|\.(?!\d)")


def split_sentences(utterances: Sequence[str]) -> np.ndarray:
    """Each utterance's sentence. One ends after a period that is not between two digits."""
    ends = ["." in text and _FULL_STOP.search(text) is not None for text in utterances]
    return np.cumsum([False, *ends], dtype=np.int32)[:-1]


def build(out: Path, narratives: Path) -> Tally:
    def split(row: Row) -> Row:
        tokens = [tokenize(text) for text in row["utterances"]]
        return {
            "utterance_sentence": split_sentences(row["utterances"]),
            "tokens": [token for each in tokens for token in each],
            "token_utterance": np.arange(len(tokens)).repeat([len(each) for each in tokens]),
        }

    return Tally(write_rows(out, SENTENCES, map(split, read_rows(narratives, "utterances"))))
