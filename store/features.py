"""Feature shards: HDF5 files whose arrays are contiguous, so that an image is one plain read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import h5py
import numpy as np

from tracecap.errors import TracecapError
from tracecap.files.digests import bytes_digest
from tracecap.files.locks import HeldFile
from tracecap.store.regions import Regions
from tracecap.store.shards import noticing_damage
from tracecap.store.tables import Row

_BLOCK_BYTES = 1 << 24


class Location(NamedTuple):
    """Where one image's regions are. These are columns of the index."""

    shard: str
    regions: int
    features_offset: int
    boxes_offset: int

    @classmethod
    def of(cls, row: Row) -> Location:
        return cls(*(row[name] for name in cls._fields))


def write_features(path: Path, images: Iterable[tuple[str, str, Regions]]) -> int:
    """Write (image id, fingerprint of its source, regions) triples, and return their number."""
    ids, sources, boxes, width = [], [], [], 0
    # A contiguous dataset needs its size in advance, so the features wait in a spool.
    with SpooledTemporaryFile(8 * _BLOCK_BYTES, dir=str(path.parent)) as spool:
        for image_id, source, regions in images:
            ids.append(image_id)
            sources.append(source)
            boxes.append(regions.boxes.astype("<f4"))
            width = regions.features.shape[1]
            spool.write(regions.features.astype("<f2").tobytes())
        all_boxes = np.concatenate(boxes) if boxes else np.empty((0, 4), "<f4")
        # Through a Python file, HDF5 takes no lock and a full disk is an ordinary OSError.
        with path.open("w+b") as raw, h5py.File(raw, "w") as file:
            _copy(spool, file.create_dataset("features", (len(all_boxes), width), "<f2"))
            file["boxes"] = all_boxes
            file["counts"] = np.array([len(each) for each in boxes], "<i4")
            file["image_ids"] = np.array(ids, h5py.string_dtype())
            file["source_digests"] = np.array(sources, "S32")
            file["boxes_digests"] = np.array([bytes_digest(b.tobytes()) for b in boxes], "S32")
    return len(ids)


def _copy(spool: IO[bytes], features: h5py.Dataset) -> None:
    rows, width = features.shape
    step = max(1, _BLOCK_BYTES // max(1, 2 * width))
    spool.seek(0)
    for start in range(0, rows, step):
        block = np.frombuffer(spool.read(2 * width * step), "<f2")
        features[start : start + step] = block.reshape(-1, width)


def index_rows(root: Path, shard: str) -> Iterator[Row]:
    """One shard's rows of the index, each with its `width`, but without a `source`."""
    with noticing_damage(root / shard), h5py.File(root / shard, "r", locking=False) as file:
        width, start = file["features"].shape[1], 0
        features_at, boxes_at = file["features"].id.get_offset(), file["boxes"].id.get_offset()
        texts = (file[name].asstr()[:] for name in ("image_ids", "source_digests", "boxes_digests"))
        for count, image_id, source, boxes in zip(file["counts"][:].tolist(), *texts, strict=True):
            yield {
                "image_id": image_id,
                "shard": shard,
                "start": start,
                "regions": count,
                "width": width,
                "features_offset": features_at + start * width * 2,
                "boxes_offset": boxes_at + start * 4 * 4,
                "boxes_digest": boxes,
                "source_digest": source,
            }
            start += count


def read_boxes(root: Path, where: Location) -> np.ndarray:
    boxes = np.empty((where.regions, 4), "<f4")
    _read_into(boxes, root, where.shard, where.boxes_offset)
    return boxes


def read_features(root: Path, where: Location, out: np.ndarray) -> None:
    """Fill `out`, (regions, width) float16, straight from the file, without holding the GIL."""
    _read_into(out, root, where.shard, where.features_offset)


def features_at(root: Path, where: Location, width: int) -> np.ndarray:
    read_features(root, where, features := np.empty((where.regions, width), "<f2"))
    return features


def _read_into(out: np.ndarray, root: Path, shard: str, offset: int) -> None:
    file = _open(root, shard)  # held until the read ends, though the cache may drop it
    if os.preadv(file.fileno(), [out.data], offset) != out.nbytes:
        raise TracecapError(f"{root / shard} is truncated. `tracecap verify` says how to mend it.")


@lru_cache(maxsize=512)  # half of the usual limit on open files
def _open(root: Path, shard: str) -> HeldFile:
    return HeldFile(root / shard)


def close_files() -> None:
    """Forget open shards, which a rerun may since have replaced with mended ones."""
    _open.cache_clear()
