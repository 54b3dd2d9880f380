"""One shard's samples, kept as flat columns, so that reading it takes no Python step for each."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracecap.model.samples import Sample
from tracecap.model.vocabulary import UNKNOWN, Vocabulary
from tracecap.store.tables import read_table


class _Ragged(NamedTuple):
    values: np.ndarray
    offsets: list[int]

    def row(self, number: int) -> np.ndarray:
        return self.values[self.offsets[number] : self.offsets[number + 1]]


class SampleShard:
    def __init__(self, paths: Sequence[Path], vocabulary: Vocabulary) -> None:
        """`paths` are the shard's sentences, its windows and, if wanted, its targets."""
        tables = [read_table(path) for path in paths]
        columns = {name: table[name].chunk(0) for table in tables for name in table.column_names}
        words = columns["tokens"]
        ids = pc.index_in(words.values, pa.array(vocabulary.tokens)).fill_null(UNKNOWN)
        columns["tokens"] = pa.ListArray.from_arrays(words.offsets, ids)
        self._lists = [
            _Ragged(columns[name].values.to_numpy(), columns[name].offsets.to_numpy().tolist())
            for name in Sample._fields[:-1]
        ]
        self._scores = columns.get("scores")

    def __getitem__(self, row: int) -> Sample:
        tokens, utterances, sentences, windows, owners = (each.row(row) for each in self._lists)
        scores = None
        if self._scores is not None and (stored := self._scores[row]).is_valid:
            scores = np.frombuffer(stored.as_buffer(), "<f2").reshape(len(sentences), -1)
        return Sample(tokens, utterances, sentences, windows.reshape(-1, 5), owners, scores)
