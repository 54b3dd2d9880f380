"""How often each token occurs in the training split. The trainer chooses the cut-off."""

from collections import Counter
from pathlib import Path

import pyarrow.compute as pc

from tracecap.store.schemas import VOCABULARY
from tracecap.store.shards import Tally
from tracecap.store.tables import read_table, write_rows

VERSION = 1


def build(out: Path, catalog: Path, *sentences: Path) -> Tally:
    listed = read_table(catalog, "split", "shard", "row")
    training = listed.filter(pc.equal(listed["split"], "train"))
    shards, rows = training["shard"].to_numpy(), training["row"].to_numpy()
    counts: Counter[str] = Counter()
    for shard in set(shards.tolist()):
        tokens = read_table(sentences[shard], "tokens")[0].take(rows[shards == shard])
        distinct, times = pc.value_counts(pc.list_flatten(tokens)).flatten()
        counts.update(dict(zip(distinct.to_pylist(), times.to_numpy().tolist(), strict=True)))
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return Tally(write_rows(out, VOCABULARY, ({"token": t, "count": n} for t, n in ranked)))
