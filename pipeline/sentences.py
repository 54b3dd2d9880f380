"""Sentences (LoopCAG §3.3) and tokens, each tied to the utterance that it came from."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import regex

from tracecap.store.schemas import SENTENCES
from tracecap.store.shards import Tally
from tracecap.store.tables import Row, read_rows, write_rows

VERSION = 1

_FULL_STOP = regex.compile(r"(?<!\d)\.|\.(?!\d)")
_TOKEN = regex.compile(
    r"""(?V1x)
    [\p{Han}\p{Hiragana}\p{Katakana}]          # scripts without spaces: a character each
    | \d+ (?:[.,:]\d+)+                        # 3.5, 1,000 and 10:30
    | (?<word>[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+) (?:['-](?&word))*   # t-shirt, it's
    | [^\s\p{C}]                               # any other visible mark
    """
)


def split_sentences(utterances: Sequence[str]) -> np.ndarray:
    """Each utterance's sentence. One ends after a period that is not between two digits."""
    ends = ["." in text and _FULL_STOP.search(text) is not None for text in utterances]
    return np.cumsum([False, *ends], dtype=np.int32)[:-1]


@lru_cache(maxsize=1 << 16)  # utterances are mostly single, common words
def tokenize(text: str) -> tuple[str, ...]:
    """Lower-case words, numbers and punctuation marks."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    return tuple(match[0] for match in _TOKEN.finditer(plain))


def build(out: Path, narratives: Path) -> Tally:
    def split(row: Row) -> Row:
        tokens = [tokenize(text) for text in row["utterances"]]
        return {
            "utterance_sentence": split_sentences(row["utterances"]),
            "tokens": [token for each in tokens for token in each],
            "token_utterance": np.arange(len(tokens)).repeat([len(each) for each in tokens]),
        }

    return Tally(write_rows(out, SENTENCES, map(split, read_rows(narratives, "utterances"))))
