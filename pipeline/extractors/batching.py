"""Running an extractor over image files: decode ahead, batch by shape, survive a full GPU."""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil
import torch
from cachetools import LRUCache, cached

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import file_digest
from tracecap.files.gpus import uses_gpu
from tracecap.files.tensors import finite
from tracecap.pipeline.extractors.extractor import Extractor, Found, naming_plug_in
from tracecap.pipeline.readers.images import Held, load_image
from tracecap.store.regions import Regions

DECODE_AHEAD = 16
MAX_DECODERS = 8
MAX_WAITING = 64
"""Resized images, about 3 MB each, that may wait for others of their shape."""

Source = TypeVar("Source", bound=Path | Held)
Batch = list[tuple[Source, np.ndarray]]
Outcome = tuple[Source, Regions | BadRecord]

_one_at_a_time = threading.Lock()  # a process's threads share one model and one device


class Loaded:
    """An extractor's network in this process, on the GPU if one is visible."""

    def __init__(self, extractor: Extractor) -> None:
        self.settings = extractor.settings
        self.device = torch.device("cuda" if uses_gpu() else "cpu")
        self.half = self.settings.half and self.device.type == "cuda"
        # One image already fills a CPU, and alone it gives the same bits every time.
        self.batch_size = 16 if self.device.type == "cuda" else 1
        # A CPU's worker has one core. A GPU's has all that its job was given, to keep it fed.
        self.decoders = min(_cores(), MAX_DECODERS) if self.device.type == "cuda" else 1
        self.network = extractor.load(self.device, self.half)


def detect(extractor: Extractor, paths: Sequence[Source]) -> Iterator[Outcome[Source]]:
    """Each image's regions, or why it has none, in any order.

    Only images of exactly one shape share a batch. Padding would seep into the features through
    the convolutions, and make them depend on what else was in the batch.
    """
    with naming_plug_in(extractor.settings.detector):
        with _one_at_a_time:
            detector = load_detector(extractor)
        waiting: dict[tuple[int, ...], Batch[Source]] = defaultdict(list)
        for path, decoding in _decode_ahead(extractor, paths, detector.decoders):
            try:
                pixels = decoding.result()
            except BadRecord as bad:
                yield path, BadRecord(bad.reason, bad.detail)  # its traceback would keep the pixels
                continue
            waiting[pixels.shape].append((path, pixels))
            fullest = max(waiting, key=lambda shape: len(waiting[shape]))
            crowded = sum(map(len, waiting.values())) >= MAX_WAITING
            if crowded or len(waiting[fullest]) >= detector.batch_size:
                yield from _run(detector, waiting.pop(fullest))
        for batch in waiting.values():
            yield from _run(detector, batch)


@cached(LRUCache(1), key=lambda each: (each.features, each.settings, each.checkpoint_digest))
def load_detector(extractor: Extractor) -> Loaded:
    """Once in each process, though every task brings its own copy of the extractor."""
    if (path := extractor.checkpoint) and not path.is_file():
        raise TracecapError(f"A worker cannot see {path}. Keep the weights on a shared disk.")
    if path and file_digest(path) != extractor.checkpoint_digest:
        raise TracecapError(f"{path} changed after the command began. Run the command again.")
    return Loaded(extractor)


def _cores() -> int:
    return int(os.environ.get("SLURM_CPUS_PER_TASK") or len(psutil.Process().cpu_affinity()))


def _decode_ahead(
    extractor: Extractor, paths: Sequence[Source], threads: int
) -> Iterator[tuple[Source, Future[np.ndarray]]]:
    def decode(path: Source) -> np.ndarray:
        image = load_image(path)
        return np.asarray(image.resize(extractor.resized(*image.size), extractor.resampling))

    pool = ThreadPoolExecutor(threads, "decode")
    queue: deque[tuple[Source, Future[np.ndarray]]] = deque()
    try:
        for path in paths:
            queue.append((path, pool.submit(decode, path)))
            if len(queue) > DECODE_AHEAD:
                yield queue.popleft()
        yield from queue
    finally:
        pool.shutdown(cancel_futures=True)


def _run(detector: Loaded, images: Batch[Source]) -> Iterator[Outcome[Source]]:
    while images:
        batch = images[: detector.batch_size]
        try:
            outcomes = _forward(detector, batch)
        except torch.OutOfMemoryError as error:
            if len(batch) == 1:
                raise TracecapError(
                    f"The GPU has too little free memory for {batch[0][0]} alone. "
                    "Run one worker on each GPU, or lower size."
                ) from error
            detector.batch_size = len(batch) // 2  # and so it stays, for all later work
        except FloatingPointError as error:
            where = " or ".join(str(path) for path, _ in batch)
            mend = "Set half to false, or check" if detector.half else "Check"
            raise TracecapError(
                f"The features of {where} are not finite, or overflow float16. {mend} the weights."
            ) from error
        else:
            images = images[len(batch) :]
            yield from outcomes


@torch.inference_mode()
def _forward(detector: Loaded, batch: Batch[Source]) -> list[Outcome[Source]]:
    paths, images = zip(*batch, strict=True)
    with _one_at_a_time:
        # Bytes cross to the device, and (B, H, W, 3) is channels-last as it stands.
        pixels = torch.from_numpy(np.stack(images)).to(detector.device).permute(0, 3, 1, 2)
        found = detector.network(pixels.float())
    most = detector.settings.regions
    return [(path, _regions(each, most)) for path, each in zip(paths, found, strict=True)]


def _regions(found: Found, most: int) -> Regions | BadRecord:
    boxes, features = found[0][:most].float().cpu(), finite(found[1][:most].half().cpu())
    if len(boxes) == 0:
        return BadRecord("no regions", "the detector proposed no box in it.")
    if features.ndim != 2 or boxes.shape != (len(features), 4):
        raise ValueError(f"boxes {[*boxes.shape]} do not go with features {[*features.shape]}")
    if not ((boxes - 0.5).abs() <= 0.501).all():
        raise ValueError("its boxes are not shares of the image's sides, from 0 to 1")
    return Regions(boxes.numpy(), features.numpy())
