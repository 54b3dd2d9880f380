"""Sentences (LoopCAG §3.3) and tokens, each tied to the utterance that it came from."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from tracecap.store.ragged import Ragged
from tracecap.store.schemas import SENTENCES
from tracecap.store.sentences import sentence_ends
from tracecap.store.shards import Tally
from tracecap.store.tables import read_groups, write_groups
from tracecap.store.tokens import tokenize

VERSION = 2


def split_sentences(utterances: pa.ListArray) -> list[pa.Array]:
    """For each narrative: each utterance's sentence, the tokens, and each token's utterance.

    An utterance is never cut: it belongs to the sentence that it begins in.
    """
    # Utterances are mostly single, common words, so each is looked at only once.
    coded = utterances.flatten().dictionary_encode()
    texts = coded.dictionary.to_pylist()
    text = Ragged.cut(coded.indices.to_numpy(), utterances.value_lengths().to_numpy())
    tokens = pa.array([*map(tokenize, texts)], SENTENCES.field("tokens").type).take(coded.indices)
    token_offsets = tokens.offsets.take(text.offsets)
    token_utterance = text.places().repeat(tokens.value_lengths().to_numpy())

    words = tokens.values.to_numpy(zero_copy_only=False).tolist()
    spans = pairwise(token_offsets.to_pylist())
    ends = [start + end for start, stop in spans for end in sentence_ends(words[start:stop])]
    passed = np.searchsorted(ends, tokens.offsets.to_numpy(), "right")
    ended = np.append(0, (np.diff(passed) > 0).cumsum())
    sentence = ended[:-1] - text.spread(ended[text.offsets[:-1]])
    return [
        pa.ListArray.from_arrays(text.offsets.astype(np.int32), sentence.astype(np.int32)),
        pa.ListArray.from_arrays(token_offsets, tokens.values),
        pa.ListArray.from_arrays(token_offsets, token_utterance.astype(np.int32)),
    ]


def build(out: Path, narratives: Path) -> Tally:
    groups = (split_sentences(group[0]) for group in read_groups(narratives, "utterances"))
    return Tally(write_groups(out, SENTENCES, groups))


def still_holds(shard: Path, narratives: Path) -> bool:
    """Whether a shard of version 1, which ended a sentence at every period alone, is right."""
    pairs = zip(read_groups(shard), read_groups(narratives, "utterances"), strict=True)
    return all(old[0].equals(split_sentences(spoken[0])[0]) for old, spoken in pairs)
