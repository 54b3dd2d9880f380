"""Running a detector over image files: decode ahead, batch by shape, survive a full GPU."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import file_digest
from tracecap.pipeline.extractors.detector import Detector, Found, finite
from tracecap.pipeline.extractors.extractor import Extractor
from tracecap.pipeline.readers.images import Held, load_image
from tracecap.store.regions import Regions

DECODE_AHEAD = 16
MAX_WAITING = 64
"""Resized images, about 3 MB each, that may wait for others of their shape."""

Source = TypeVar("Source", bound=Path | Held)
Batch = list[tuple[Source, np.ndarray]]
Outcome = tuple[Source, Regions | BadRecord]

_one_at_a_time = threading.Lock()  # a process's threads share one model and one device


def detect(extractor: Extractor, paths: Sequence[Source]) -> Iterator[Outcome[Source]]:
    """Each image's regions, or why it has none, in any order.

    Only images of exactly one shape share a batch. Padding would seep into the features through
    the convolutions, and make them depend on what else was in the batch.
    """
    with _one_at_a_time:
        detector = load_detector(extractor)
    waiting: dict[tuple[int, ...], Batch[Source]] = defaultdict(list)
    for path, decoding in _decode_ahead(detector, paths):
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


@lru_cache(maxsize=1)
def load_detector(extractor: Extractor) -> Detector:
    """The model, loaded once in each process, on the GPU if one is visible."""
    _check_weights(extractor)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    half = extractor.settings.half and device.type == "cuda"
    if extractor.settings.detector == "detr":
        from tracecap.pipeline.extractors.detr import Detr

        return Detr(extractor, device, half)
    if extractor.settings.detector == "grid":
        from tracecap.pipeline.extractors.grid import Grid

        return Grid(extractor, device, half)
    from tracecap.pipeline.extractors.faster_rcnn import FasterRcnn

    return FasterRcnn(extractor, device, half)


def _check_weights(extractor: Extractor) -> None:
    path = extractor.checkpoint
    if not path.is_file():
        raise TracecapError(f"A worker cannot see {path}. Keep the weights on a shared disk.")
    if file_digest(path) != extractor.checkpoint_digest:
        raise TracecapError(f"{path} changed after the command began. Run the command again.")


def _decode_ahead(
    detector: Detector, paths: Sequence[Source]
) -> Iterator[tuple[Source, Future[np.ndarray]]]:
    pool = ThreadPoolExecutor(1, "decode")
    queue: deque[tuple[Source, Future[np.ndarray]]] = deque()
    try:
        for path in paths:
            queue.append((path, pool.submit(lambda p: detector.resize(load_image(p)), path)))
            if len(queue) > DECODE_AHEAD:
                yield queue.popleft()
        yield from queue
    finally:
        pool.shutdown(cancel_futures=True)


def _run(detector: Detector, images: Batch[Source]) -> Iterator[Outcome[Source]]:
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
            raise _overflow(detector, batch) from error
        else:
            images = images[len(batch) :]
            yield from outcomes


@torch.inference_mode()
def _forward(detector: Detector, batch: Batch[Source]) -> list[Outcome[Source]]:
    paths, images = zip(*batch, strict=True)
    with _one_at_a_time:
        # Bytes cross to the device, and (B, H, W, 3) is channels-last as it stands.
        pixels = torch.from_numpy(np.stack(images)).to(detector.device).permute(0, 3, 1, 2)
        found = detector(pixels.float())
    return list(zip(paths, map(_regions, found), strict=True))


def _regions(found: Found) -> Regions | BadRecord:
    boxes, features = found[0].float().cpu(), finite(found[1].half().cpu())
    if len(boxes) == 0:
        return BadRecord("no regions", "the detector proposed no box in it.")
    return Regions(boxes.numpy(), features.numpy())


def _overflow(detector: Detector, batch: Batch[Source]) -> TracecapError:
    where = " or ".join(str(path) for path, _ in batch)
    mend = "Set half to false, or check the weights." if detector.half else "Check the weights."
    return TracecapError(f"The features of {where} are not finite, or overflow float16. {mend}")
