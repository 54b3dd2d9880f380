"""Reads batches ahead of the trainer. Features stay float16, and are copied as little as can be:
from the file into a pinned buffer, and from there to the device."""

from __future__ import annotations

import signal
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from tracecap.errors import TracecapError
from tracecap.model.batch import Batch
from tracecap.model.corpus import Corpus
from tracecap.model.dataset import Batches, Prepared
from tracecap.model.signals import STOP_SIGNALS
from tracecap.store.features import read_features

_AHEAD = 4  # batches, each read by its own thread


class FileFeatures:
    """Features that are read from the store for each batch."""

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        self.corpus, self.pinned = corpus, device.type == "cuda"
        self.buffers = [torch.empty(0, dtype=torch.float16) for _ in range(_AHEAD + 1)]

    def fetch(self, images: list[int], regions: int, slot: int) -> Tensor:
        """(B, N, width), in a buffer that is valid until its slot is used again."""
        shape = torch.Size((len(images), regions, self.corpus.feature_width))
        if self.buffers[slot].numel() < shape.numel():
            self.buffers[slot] = torch.empty(
                shape.numel(), dtype=torch.half, pin_memory=self.pinned
            )
        features = self.buffers[slot][: shape.numel()].view(shape)
        for image, out in zip(images, features.numpy(), strict=True):
            where = self.corpus.locations[image]
            read_features(self.corpus.root, where, out[: where.regions])
            out[where.regions :] = 0
        return features


class DeviceFeatures:
    """All of a corpus's features, held on the device."""

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        images = np.unique(corpus.narratives["image"]).tolist()
        self.rows = {image: row for row, image in enumerate(images)}
        regions = max(corpus.locations[image].regions for image in images)
        shape = (len(images), regions, corpus.feature_width)
        try:
            self.features = torch.empty(shape, dtype=torch.float16, device=device)
        except RuntimeError:
            raise TracecapError(
                f"The features take {2e-9 * np.prod(shape):.1f} GB, more than {device} has free. "
                "Set train.features_on_device=false."
            ) from None
        files = FileFeatures(corpus, device)
        for start in range(0, len(images), 256):
            self.features[start : start + 256] = files.fetch(
                images[start : start + 256], regions, 0
            )

    def fetch(self, images: list[int], regions: int, slot: int) -> Tensor:
        return self.features[[self.rows[image] for image in images], :regions]


def stream(
    batches: Batches, numbers: Sequence[int], device: torch.device
) -> Generator[Prepared, None, None]:
    """The numbered batches, on the device. Each is valid until the next is asked for."""
    resident = batches.training and batches.config.train.features_on_device
    features = (DeviceFeatures if resident else FileFeatures)(batches.corpus, device)
    prepared, slots = _prepare(batches, numbers), cycle(range(_AHEAD + 1))

    def finish(text: Future[Prepared], slot: int) -> Prepared:
        batch, members = text.result()
        images = batches.corpus.narratives["image"][members].tolist()
        regions = batch.scene.boxes.shape[1]
        if device.type != "cuda":
            return Prepared(batch.with_features(features.fetch(images, regions, slot)), members)
        with torch.cuda.stream(side := torch.cuda.Stream(device)):
            batch = _to_gpu(batch.with_features(features.fetch(images, regions, slot)), device)
        side.synchronize()  # this thread waits for the copy, so that the trainer's never does
        return Prepared(batch, members)

    with ThreadPoolExecutor(1) as in_order, ThreadPoolExecutor(_AHEAD) as readers:
        jobs = (
            readers.submit(finish, in_order.submit(next, prepared), next(slots)) for _ in numbers
        )
        pending = deque(islice(jobs, _AHEAD))
        while pending:
            pending.extend(islice(jobs, 1))
            yield pending.popleft().result()


def _prepare(batches: Batches, numbers: Sequence[int]) -> Iterator[Prepared]:
    """All but the features: made in a thread, or by `train.workers` processes."""
    workers = batches.config.train.workers if batches.training else 0
    if workers == 0:
        return map(batches.__getitem__, numbers)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=numbers,
        num_workers=workers,
        prefetch_factor=16,  # enough to ride out the reading of a new pool of shards
        worker_init_fn=_leave_signals_to_the_trainer,
        generator=torch.Generator(),  # or it would draw from the generator that dropout uses
    )
    return iter(loader)


def _leave_signals_to_the_trainer(worker: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _to_gpu(batch: Batch, device: torch.device) -> Batch:
    def move(tensor: Tensor) -> Tensor:
        moved = tensor.to(device, non_blocking=True)
        moved.record_stream(torch.cuda.default_stream(device))  # not to be reused while it computes
        return moved

    return batch.map(move)
