"""One shard's samples, kept as flat columns, so that reading it takes no Python step for each."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracecap.model.data.samples import Sample
from tracecap.model.text.vocabulary import UNKNOWN, Vocabulary
from tracecap.store.ragged import Ragged
from tracecap.store.tables import read_table


class SampleShard:
    def __init__(
        self, paths: Sequence[Path], vocabulary: Vocabulary, spoken: Sequence[Ragged] = ()
    ) -> None:
        """`paths` are the shard's sentences, its windows and, if wanted, its targets."""
        tables = [read_table(path) for path in paths]
        columns = {name: table[name].chunk(0) for table in tables for name in table.column_names}
        words = columns["tokens"]
        ids = pc.index_in(words.values, pa.array(vocabulary.tokens)).fill_null(UNKNOWN)
        columns["tokens"] = pa.ListArray.from_arrays(words.offsets, ids)
        self._lists = [Ragged.of_arrow(columns[name]) for name in Sample._fields[:5]]
        self._scores, self._regions = columns.get("scores"), columns.get("regions")
        targets = columns.get("token_target")
        self._targets = None if targets is None else Ragged.of_arrow(targets)
        self._spoken = spoken

    def __getitem__(self, row: int) -> Sample:
        tokens, utterances, sentences, windows, owners = (each.row(row) for each in self._lists)
        sample = Sample(tokens, utterances, sentences, windows.reshape(-1, 5), owners, None)
        if self._spoken and len(owners) and len(tokens):
            starts, ends = (each.row(row) for each in self._spoken)
            if (ends > starts).any():  # a trace may come without `timed_caption`
                sample = sample._replace(token_time=token_times(utterances, starts, ends))
        if self._scores is None or self._regions is None or not self._scores[row].is_valid:
            return sample
        flat = np.frombuffer(self._scores[row].as_buffer(), "<f2")
        scores = flat.reshape(-1, self._regions[row].as_py())
        if self._targets is None:
            return sample._replace(scores=scores)
        peaked = scores / scores.max(1, keepdims=True)  # guidance takes them for probabilities
        return sample._replace(scores=peaked, token_target=self._targets.row(row))


def token_times(token_utterance: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(T, 2): each token's start, and the time until the next. An utterance is shared evenly."""
    place = np.arange(len(token_utterance)) - token_utterance.searchsorted(token_utterance)
    share = place / np.bincount(token_utterance)[token_utterance]
    begun = starts[token_utterance] + share * (ends - starts)[token_utterance]
    return np.column_stack([begun, np.diff(begun, append=ends[token_utterance[-1]]).clip(min=0)])


def spoken_times(narratives: Path, tau_ms: int) -> list[Ragged]:
    """The utterances' starts and ends, in windows from the trace's first point."""
    table = read_table(narratives, "t", "starts", "ends")
    points, *edges = (Ragged.of_arrow(column.chunk(0)) for column in table.columns)
    first = np.append(points.values, 0)[points.offsets[:-1]]
    return [each.holding((each.values - each.spread(first)) / tau_ms) for each in edges]
