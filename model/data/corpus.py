"""A split of a store, joined to its features. It holds a few numbers per narrative, and reads the
rest a shard at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracecap.errors import TracecapError
from tracecap.files.digests import bytes_digest
from tracecap.model.config import DataConfig
from tracecap.model.data.sample_shard import SampleShard, spoken_times
from tracecap.model.data.subword_shard import SubwordShard
from tracecap.model.text.subwords import Subwords
from tracecap.model.text.vocabulary import Vocabulary
from tracecap.store.features import Location
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store
from tracecap.store.tables import read_table


@dataclass(frozen=True)
class Corpus:
    root: Path
    vocabulary: Vocabulary
    feature_width: int
    locations: list[Location]
    image_ids: list[str]
    shards: list[list[Path]]
    """For each shard number, its sentences, its windows and, if wanted, its targets."""
    timings: list[tuple[Path, int]]
    """For each, the file that says when its words were spoken, and τ."""
    narratives: np.ndarray
    """A record each: image (into `locations`), annotator, shard, row, tokens and windows."""

    @classmethod
    def open(
        cls,
        store: Store,
        split: str,
        features: FeatureSet,
        tau_ms: int,
        vocabulary: Vocabulary,
        *,
        targets: str | None,
    ) -> Corpus:
        """`targets` is their source, if they are wanted."""
        catalog, index = store.catalog(split), store.index(features, "image_id", *Location._fields)
        for shard in features.shards:
            store.checked(shard)
        stages = [store.paths("sentences"), store.paths("windows", tau_ms=tau_ms)]
        if targets:  # stale if the boxes have changed since, so they cannot be misaligned
            stages.append(store.paths("targets", source=targets, features=features.name))
        narratives = _join(catalog, index["image_id"], stages[1])
        if len(narratives) == 0:
            raise TracecapError(
                f"No narrative of '{split}' in {store.root} has its image among the features "
                f"{features.name}. Extract or import them, then run `build-supervision`."
            )
        columns = (index[name].to_pylist() for name in Location._fields)
        locations = [Location(*values) for values in zip(*columns, strict=True)]
        shards = [list(paths) for paths in zip(*stages, strict=True)]
        image_ids = index["image_id"].to_pylist()
        timings = [(store.checked(shard), tau_ms) for shard in store.traced().shards]
        root, width = store.root, features.width
        return cls(root, vocabulary, width, locations, image_ids, shards, timings, narratives)

    def __len__(self) -> int:
        return len(self.narratives)

    def subset(self, chosen: np.ndarray) -> Corpus:
        return replace(self, narratives=self.narratives[chosen])

    def hold_out(self, share: float, most: int = DataConfig.max_holdout) -> tuple[Corpus, Corpus]:
        """The rest, and the narratives of a share of the images, chosen by their ids alone."""
        images = np.unique(self.narratives["image"]).tolist()
        images.sort(key=lambda image: bytes_digest(self.image_ids[image].encode()))
        count = min(most, round(share * len(images)), len(images) - 1)
        held = np.isin(self.narratives["image"], images[:count])
        return self.subset(~held), self.subset(held)

    def identities(self) -> list[tuple[str, int]]:
        """Each narrative's image id and annotator id."""
        pairs = self.narratives[["image", "annotator"]].tolist()
        return [(self.image_ids[image], annotator) for image, annotator in pairs]

    def read_shard(self, shard: int, *, timed: bool = False) -> SampleShard:
        if isinstance(self.vocabulary, Subwords):
            return SubwordShard(self.shards[shard], self.timings[shard][0], self.vocabulary)
        spoken = spoken_times(*self.timings[shard]) if timed else ()
        return SampleShard(self.shards[shard], self.vocabulary, spoken)

    def texts(self) -> list[np.ndarray]:
        """Each narrative's token ids."""
        read = cache(lambda shard: SampleShard(self.shards[shard][:2], self.vocabulary))
        return [
            read(shard)[row].tokens for shard, row in self.narratives[["shard", "row"]].tolist()
        ]


def word_counts(store: Store) -> dict[str, int]:
    """How often each word occurs in the training split."""
    if store.manifest.sources and all(each.split != "train" for each in store.manifest.sources):
        store.catalog("train")  # explains a store without a training split
    table = read_table(store.paths("vocabulary")[0])
    return dict(zip(table["token"].to_pylist(), table["count"].to_pylist(), strict=True))


def _join(catalog: pa.Table, image_ids: pa.ChunkedArray, windows: list[Path]) -> np.ndarray:
    """The catalog's narratives whose image has features."""
    shard, row = catalog["shard"].to_numpy(), catalog["row"].to_numpy()
    counts = [read_table(path, "window_count")[0].to_numpy() for path in windows]
    columns = {
        "image": pc.index_in(catalog["image_id"], image_ids).fill_null(-1).to_numpy(),
        "annotator": catalog["annotator_id"].to_numpy(),
        "shard": shard,
        "row": row,
        "tokens": catalog["token_count"].to_numpy(),
        "windows": np.concatenate(counts)[np.cumsum([0, *map(len, counts)])[shard] + row],
    }
    records = np.empty(len(row), [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records[records["image"] >= 0]
