"""One shard's samples in a pretrained model's subwords. Each subword has its word's target."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tracecap.model.data.sample_shard import SampleShard
from tracecap.model.data.samples import Sample
from tracecap.model.text.subwords import Subwords
from tracecap.model.text.vocabulary import SPECIAL, Vocabulary, is_content
from tracecap.store.tables import read_table
from tracecap.store.tokens import as_written


class SubwordShard(SampleShard):
    def __init__(self, paths: Sequence[Path], narratives: Path, subwords: Subwords) -> None:
        super().__init__(paths, Vocabulary(SPECIAL))
        self._subwords, self._words = subwords, read_table(paths[0], "tokens")[0]
        self._utterances = read_table(narratives, "utterances")[0]

    def __getitem__(self, row: int) -> Sample:
        return self.spelt(row)[0]

    def spelt(self, row: int) -> tuple[Sample, np.ndarray]:
        """Also each subword's place among the store's tokens, or -1.

        A trace's sentences are kept if they have windows. A caption without a trace keeps only
        its first, as the model says one sentence of a whole picture.
        """
        sample, words = super().__getitem__(row), self._words[row].as_py()
        written = [word for text in self._utterances[row].as_py() for word in as_written(text)]
        written = written if len(written) == len(words) else words  # a few letters split in two
        sentence_of = sample.utterance_sentence[sample.token_utterance]
        pointed = np.intersect1d(sentence_of, sample.window_sentence)
        rows = []  # id, place, and a place in the same sentence
        for sentence in pointed if len(pointed) else np.unique(sentence_of):
            own = np.flatnonzero(sentence_of == sentence).tolist()
            spelt = self._subwords.spell([written[place] for place in own])
            rows += [(each, own[at] if at >= 0 else -1, own[at]) for each, at in spelt]
            if rows and not len(pointed):
                break
        ids, places, near = np.array(rows, np.int64).reshape(-1, 3).T
        target = sample.token_utterance if sample.token_target is None else sample.token_target
        guided = np.array([place >= 0 and is_content(words[place]) for place in places], bool)
        return sample._replace(
            tokens=ids,
            token_utterance=sample.token_utterance[near],
            token_target=np.where(guided, target[near], -1),
        ), places
