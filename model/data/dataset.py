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
        held = len(self.corpus.shards) if self.by_image else POOL_SHARDS
        self._shards = LRUCache[int, SampleShard](held)

    @property
    def training(self) -> bool:
        return isinstance(self.order, TrainingOrder)

    @property
    def by_image(self) -> bool:
        return self.training and self.config.data.by_image

    def __getitem__(self, number: int) -> Prepared:
        members, weights, places = self._share_of(self.order[number])
        chosen = self.corpus.narratives[members]
        samples = [self._sample(shard, row) for shard, row in chosen[["shard", "row"]].tolist()]
        samples = [self._arranged(s, number, at) for s, at in zip(samples, places, strict=True)]
        images, scene_of = self.images(members.tolist()), None
        if self.by_image:
            scene_of = [images.index(image) for image in chosen["image"].tolist()]
        boxes = [read_boxes(self.corpus.root, self.corpus.locations[image]) for image in images]
        content = self.corpus.vocabulary.content
        return Prepared(
            collate(samples, boxes, weights, content, self.config.data, scene_of), members.tolist()
        )

    def images(self, members: list[int]) -> list[int]:
        """The image of each scene of a batch."""
        images = self.corpus.narratives["image"][members].tolist()
        return list(dict.fromkeys(images)) if self.by_image else images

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
        data, shuffled, untraced = self.config.data, False, self.by_image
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
