"""Sentences (LoopCAG §3.3) and tokens, each tied to the utterance that it came from."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import regex

from tracecap.store.ragged import Ragged
from tracecap.store.schemas import SENTENCES
from tracecap.store.shards import Tally
from tracecap.store.tables import read_groups, write_groups
from tracecap.store.tokens import tokenize

VERSION = 1

_FULL_STOP = regex.compile(r"(?<!\d)\.|\.(?!\d)")


def ends_sentence(utterance: str) -> bool:
    """A sentence ends after a period that is not between two digits."""
    return "." in utterance and _FULL_STOP.search(utterance) is not None


def split_sentences(utterances: pa.ListArray) -> list[pa.Array]:
    """For each narrative: each utterance's sentence, the tokens, and each token's utterance."""
    # Utterances are mostly single, common words, so each is looked at only once.
    coded = utterances.flatten().dictionary_encode()
    texts = coded.dictionary.to_pylist()
    text = Ragged.cut(coded.indices.to_numpy(), utterances.value_lengths().to_numpy())
    ended = np.append(0, np.array([*map(ends_sentence, texts)])[text.values].cumsum())
    sentence = ended[:-1] - text.spread(ended[text.offsets[:-1]])

    tokens = pa.array([*map(tokenize, texts)], SENTENCES.field("tokens").type).take(coded.indices)
    token_offsets = tokens.offsets.take(text.offsets)
    token_utterance = text.places().repeat(tokens.value_lengths().to_numpy())
    return [
        pa.ListArray.from_arrays(text.offsets.astype(np.int32), sentence.astype(np.int32)),
        pa.ListArray.from_arrays(token_offsets, tokens.values),
        pa.ListArray.from_arrays(token_offsets, token_utterance.astype(np.int32)),
    ]


def build(out: Path, narratives: Path) -> Tally:
    groups = (split_sentences(group[0]) for group in read_groups(narratives, "utterances"))
    return Tally(write_groups(out, SENTENCES, groups))
