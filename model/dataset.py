"""A corpus as a map-style dataset of whole batches, each a pure function of its number."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset

from tracecap.model.batch import Batch, collate
from tracecap.model.config import Config
from tracecap.model.corpus import Corpus
from tracecap.model.order import POOL_SHARDS, TrainingOrder
from tracecap.model.sample_shard import SampleShard
from tracecap.model.samples import Sample
from tracecap.store.features import read_boxes


class Prepared(NamedTuple):
    batch: Batch
    """Without its features."""
    members: list[int]
    """Its narratives' places in the corpus."""


@dataclass
class Batches(Dataset[Prepared]):
    corpus: Corpus
    config: Config
    order: TrainingOrder | Sequence[np.ndarray]
    rank: int = 0
    ranks: int = 1
    _shards: OrderedDict[int, SampleShard] = field(default_factory=OrderedDict, init=False)

    @property
    def training(self) -> bool:
        return isinstance(self.order, TrainingOrder)

    def __getitem__(self, number: int) -> Prepared:
        members, weights, places = self._share_of(self.order[number])
        chosen = self.corpus.narratives[members]
        samples = [self._sample(shard, row) for shard, row in chosen[["shard", "row"]].tolist()]
        samples = [self._arranged(s, number, at) for s, at in zip(samples, places, strict=True)]
        locations = [self.corpus.locations[image] for image in chosen["image"].tolist()]
        boxes = [read_boxes(self.corpus.root, location) for location in locations]
        batch = collate(samples, boxes, weights, self.corpus.vocabulary.content, self.config.data)
        return Prepared(batch, members.tolist())

    def _share_of(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """This rank's narratives, their weights, and their places in the whole batch.

        A batch that does not divide evenly is filled up with repeats that weigh nothing.
        """
        if not self.training:
            return members, np.full(len(members), 1 / len(self.corpus)), list(range(len(members)))
        parts = self.ranks * self.config.train.accumulate
        places = np.arange(-(-len(members) // parts) * parts)[self.rank :: self.ranks]
        weights = (places < len(members)) / min(self.config.train.batch_size, len(self.corpus))
        return members[places % len(members)], weights, places.tolist()

    def _arranged(self, sample: Sample, number: int, place: int) -> Sample:
        data = self.config.data
        if self.training and data.shuffle_sentences:
            rng = np.random.default_rng([self.config.train.seed, number, place, 1])
            if rng.random() < data.shuffle_sentences:
                return sample.reordered(rng.permutation(sample.sentences))
        return sample.reversed() if data.reverse else sample

    def _sample(self, shard: int, row: int) -> Sample:
        if shard not in self._shards:
            if len(self._shards) == POOL_SHARDS:
                self._shards.popitem(last=False)
            self._shards[shard] = self.corpus.read_shard(shard)
        self._shards.move_to_end(shard)
        return self._shards[shard][row]
