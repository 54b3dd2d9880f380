"""Reads batches ahead of the trainer. Features stay float16, and are copied as little as can be:
from the file into a pinned buffer, and from there to the device."""

import signal
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from tracecap.errors import TracecapError
from tracecap.model.data.batch import Batch
from tracecap.model.data.corpus import Corpus
from tracecap.model.data.dataset import Batches, Prepared
from tracecap.store.features import read_features

T = TypeVar("T")
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2)
_SLOTS = 5  # buffers of features: one in use, and the rest being filled by a thread each
_TEXTS_AHEAD = 24  # batches without their features: enough to ride out reading a new pool


class FileFeatures:
    """Features that are read from the store for each batch."""

    def __init__(self, corpus: Corpus, device: torch.device) -> None:
        self.corpus, self.pinned = corpus, device.type == "cuda"
        self.buffers = [torch.empty(0, dtype=torch.float16) for _ in range(_SLOTS)]

    def fetch(self, images: list[int], regions: int, slot: int) -> Tensor:
        """(B, N, width), in a buffer that is valid until its slot is used again."""
        shape = torch.Size((len(images), regions, self.corpus.feature_width))
        if len(self.buffers[slot]) < (size := shape.numel()):
            self.buffers[slot] = torch.empty(size, dtype=torch.half, pin_memory=self.pinned)
        features = self.buffers[slot][:size].view(shape)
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
            part = slice(start, start + 256)
            self.features[part] = files.fetch(images[part], regions, 0)

    def fetch(self, images: list[int], regions: int, slot: int) -> Tensor:
        return self.features[[self.rows[image] for image in images], :regions]


def stream(
    batches: Batches, numbers: Sequence[int], device: torch.device
) -> Generator[Prepared, None, None]:
    """The numbered batches, on the device. Each is valid until the next is asked for."""
    resident = batches.training and batches.config.train.features_on_device
    features = (DeviceFeatures if resident else FileFeatures)(batches.corpus, device)
    sides = [torch.cuda.Stream(device) for _ in range(_SLOTS)] if device.type == "cuda" else []

    def finish(text: Future[Prepared], slot: int) -> Prepared:
        batch, members = text.result()
        images, _ = batches.scenes(members)
        regions = batch.scene.boxes.shape[1]
        if not sides:
            return Prepared(batch.with_features(features.fetch(images, regions, slot)), members)
        torch.cuda.set_device(device)  # a new thread starts on GPU 0
        with torch.cuda.stream(sides[slot]):
            batch = _to_gpu(batch.with_features(features.fetch(images, regions, slot)), device)
        sides[slot].synchronize()  # this thread waits for the copy, so the trainer's never does
        return Prepared(batch, members)

    prepared = _prepare(batches, numbers)
    in_order, readers = ThreadPoolExecutor(1), ThreadPoolExecutor(_SLOTS - 1)
    texts = _ahead((in_order.submit(next, prepared) for _ in numbers), _TEXTS_AHEAD)
    jobs = (readers.submit(finish, text, place % _SLOTS) for place, text in enumerate(texts))
    try:
        for job in _ahead(jobs, _SLOTS - 1):
            yield job.result()
    finally:
        for pool in (readers, in_order):
            pool.shutdown(cancel_futures=True)


def _ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """The same items, each drawn `count` places before it is given out."""
    drawn = deque(islice(items, count))
    for item in items:
        drawn.append(item)
        yield drawn.popleft()
    yield from drawn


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
