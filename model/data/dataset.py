"""A corpus as a map-style dataset of whole batches, each a pure function of its number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from torch.utils.data import Dataset

from tracecap.model.config import Config
from tracecap.model.data.batch import Batch, collate
from tracecap.model.data.corpus import Corpus
from tracecap.model.data.order import POOL_SHARDS, TrainingOrder
from tracecap.model.data.sample_shard import SampleShard
from tracecap.model.data.samples import Sample
from tracecap.model.text.subwords import Subwords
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

    def __post_init__(self) -> None:
        held = len(self.corpus.shards) if self.by_image and self.training else POOL_SHARDS
        self._shards = LRUCache[int, SampleShard](held)

    @property
    def training(self) -> bool:
        return isinstance(self.order, TrainingOrder)

    @property
    def by_image(self) -> bool:
        """Outside training, only a pretrained model gains enough by it."""
        return self.config.data.by_image and (
            self.training or isinstance(self.corpus.vocabulary, Subwords)
        )

    def __getitem__(self, number: int) -> Prepared:
        members, weights, places = self._share_of(self.order[number])
        chosen = self.corpus.narratives[members]
        samples = [self._sample(shard, row) for shard, row in chosen[["shard", "row"]].tolist()]
        samples = [self._arranged(s, number, at) for s, at in zip(samples, places, strict=True)]
        images, scene_of = self.scenes(members.tolist())
        boxes = [read_boxes(self.corpus.root, self.corpus.locations[image]) for image in images]
        content = self.corpus.vocabulary.content
        return Prepared(
            collate(samples, boxes, weights, content, self.config.data, scene_of), members.tolist()
        )

    def scenes(self, members: list[int]) -> tuple[list[int], list[int]]:
        """Each scene's image, and each member's scene. One with a trace has a scene of its own."""
        chosen = self.corpus.narratives[members]
        alone = (chosen["windows"] > 0) & self.config.model.trace | (not self.by_image)
        own = np.where(alone, np.arange(len(chosen)), -1)
        keys = list(zip(chosen["image"].tolist(), own.tolist(), strict=True))
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return [image for image, _ in numbers], [numbers[key] for key in keys]

    def _share_of(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """This rank's narratives, their weights, and their places in the whole batch.

        A batch that does not divide evenly is filled up with repeats that weigh nothing.
        """
        if not self.training:
            return members, np.full(len(members), 1 / len(self.corpus)), list(range(len(members)))
        parts = self.ranks * self.config.train.accumulate
        places = np.arange(-(-len(members) // parts) * parts).reshape(self.ranks, -1)[self.rank]
        weights = (places < len(members)) / min(self.config.train.batch_size, len(self.corpus))
        return members[places % len(members)], weights, places.tolist()

    def _arranged(self, sample: Sample, number: int, place: int) -> Sample:
        data, shuffled = self.config.data, False
        untraced = self.by_image and not self.config.model.trace
        if self.training and (data.shuffle_sentences or data.drop_trace):
            rng = np.random.default_rng([self.config.train.seed, number, place, 1])
            if shuffled := rng.random() < data.shuffle_sentences:
                sample = sample.reordered(rng.permutation(sample.sentences))
            untraced |= rng.random() < data.drop_trace
        if data.reverse and not shuffled:
            sample = sample.reversed()
        return sample.without_trace() if untraced else sample

    def _sample(self, shard: int, row: int) -> Sample:
        if shard not in self._shards:
            self._shards[shard] = self.corpus.read_shard(shard, timed=self.config.model.clock)
        return self._shards[shard][row]
