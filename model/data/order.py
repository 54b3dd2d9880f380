"""The order of training: a pure function of the seed and the epoch.

Shards are shuffled into pools, and batches are drawn from one pool at a time, so that memory holds
one pool however large the store is.
"""

from functools import partial

import numpy as np

from tracecap.model.config import Config

POOL_SHARDS = 16
_BUCKET_BATCHES = 64
_TEXT_STEP = 8  # texts this close in length count as equal, so that the trace's length decides


def epoch_batches(narratives: np.ndarray, size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Every narrative once, as batches of like text length and then like trace length."""
    rng = np.random.default_rng([seed, epoch])
    shards = rng.permutation(np.unique(narratives["shard"]))
    batches: list[np.ndarray] = []
    for pool in np.array_split(shards, -(-len(shards) // POOL_SHARDS)):
        members = rng.permutation(np.flatnonzero(np.isin(narratives["shard"], pool)))
        buckets = _chunks(members, size * _BUCKET_BATCHES)
        pooled = [batch for bucket in buckets for batch in _by_length(narratives, bucket, size)]
        batches += [pooled[i] for i in rng.permutation(len(pooled))]
    return batches


def batches_by_image(narratives: np.ndarray, size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Every narrative once, with an image's captions side by side, so that it is read once.

    A file may scatter them over all its shards, so there are no pools.
    """
    places = np.random.default_rng([seed, epoch]).permutation(narratives["image"].max() + 1)
    return _chunks(places[narratives["image"]].argsort(kind="stable"), size)


def evaluation_batches(narratives: np.ndarray, size: int) -> list[np.ndarray]:
    """Every narrative once, by the trace's length: the reference's must not shape a batch."""
    order = np.lexsort((narratives["windows"], narratives["shard"] // (POOL_SHARDS // 2)))
    return _chunks(order, size)


class TrainingOrder:
    """The batch of any step, so that a checkpoint's step is also its position in the data."""

    def __init__(self, narratives: np.ndarray, config: Config) -> None:
        batches = batches_by_image if config.data.by_image else epoch_batches
        self._batches_of = partial(batches, narratives, config.train.batch_size, config.train.seed)
        self._narratives = narratives
        self._start, self._epoch, self._batches = 0, 0, self._batches_of(0)

    def largest(self) -> list[int]:
        """The first epoch's steps with the most tokens, and with the most windows, once padded."""
        batches = [self._narratives[members] for members in self._batches_of(0)]
        longest = np.array([[each["tokens"].max(), each["windows"].max()] for each in batches])
        return np.unique((longest.T * [*map(len, batches)]).argmax(1)).tolist()

    def __getitem__(self, step: int) -> np.ndarray:
        if step < self._start:
            self._start, self._epoch, self._batches = 0, 0, self._batches_of(0)
        # Epochs differ by a few batches, as their pools do, so they are walked and not counted.
        while step >= self._start + len(self._batches):
            self._start, self._epoch = self._start + len(self._batches), self._epoch + 1
            self._batches = self._batches_of(self._epoch)
        return self._batches[step - self._start]


def _by_length(narratives: np.ndarray, members: np.ndarray, size: int) -> list[np.ndarray]:
    text = narratives["tokens"][members] // _TEXT_STEP
    # Traces run up in one band of text lengths and down in the next, so neighbours stay alike.
    trace = narratives["windows"][members] * np.where(text % 2, -1, 1)
    return _chunks(members[np.lexsort((trace, text))], size)


def _chunks(values: np.ndarray, size: int) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]
