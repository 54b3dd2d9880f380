"""Shards and their receipts. A shard counts as written only once its receipt exists."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic, write_json
from tracecap.files.digests import file_digest

_SKIPS_LISTED = 10_000  # per shard; all are counted


class Skip(msgspec.Struct, frozen=True):
    """A record or an image that was left out."""

    reason: str
    detail: str
    file: str = ""
    line: int | None = None


class Tally(msgspec.Struct):
    """What a stage notes while it writes one shard."""

    rows: int = 0
    counts: dict[str, int] = {}
    skipped: dict[str, int] = {}
    skips: list[Skip] = []
    origins: list[tuple[str, int | None]] = []
    """For imported features, the file (within its part's folder) and line of each row."""

    def count(self, name: str, amount: int = 1) -> None:
        self.counts[name] = self.counts.get(name, 0) + amount

    def skip(self, skip: Skip) -> None:
        self.skipped[skip.reason] = self.skipped.get(skip.reason, 0) + 1
        if len(self.skips) < _SKIPS_LISTED:
            self.skips.append(skip)


class Shard(msgspec.Struct, frozen=True):
    file: str
    """The path below the store's folder."""
    size: int
    checksum: str
    rows: int


class Receipt(msgspec.Struct, frozen=True):
    shard: Shard
    tally: Tally
    seconds: float


def write_shard(root: Path, file: str, build: Callable[[Path], Tally]) -> Receipt:
    """Have `build` write a temporary file, publish it as `file`, then write the receipt."""
    path, began = root / file, time.perf_counter()
    with atomic(path) as temporary:
        tally = build(temporary)
        shard = Shard(file, temporary.stat().st_size, file_digest(temporary), tally.rows)
    receipt = Receipt(shard, tally, round(time.perf_counter() - began, 3))
    write_json(receipt_path(path), receipt)
    damage_marker(path).unlink(missing_ok=True)
    return receipt


def read_receipt(root: Path, file: str) -> Receipt | None:
    """The receipt of a shard that looks whole, or None if the shard has to be written."""
    try:
        receipt = msgspec.json.decode(receipt_path(root / file).read_bytes(), type=Receipt)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return None if fault_of(root, receipt.shard) else receipt


def fault_of(root: Path, shard: Shard, *, thorough: bool = False) -> str | None:
    """What is wrong with a shard. Only a thorough check reads it."""
    path = root / shard.file
    if not path.is_file():
        return "missing"
    if (size := path.stat().st_size) != shard.size:
        return "truncated" if size < shard.size else "altered"
    altered = file_digest(path) != shard.checksum if thorough else damage_marker(path).exists()
    return "altered" if altered else None


@contextmanager
def noticing_damage(shard: Path) -> Iterator[None]:
    """Names the shard that pyarrow or HDF5 cannot make sense of."""
    try:
        yield
    except (ValueError, KeyError, OSError) as error:
        if getattr(error, "errno", None):  # the system's own errors already say what is wrong
            raise
        raise TracecapError(f"{shard} is damaged. `tracecap verify` says how to mend it.") from None


def receipt_path(shard: Path) -> Path:
    return shard.with_suffix(".receipt")


def damage_marker(shard: Path) -> Path:
    """Left by `verify`, so that the next run knows of damage that only a checksum shows."""
    return shard.with_suffix(".damaged")


def total(tallies: list[dict[str, int]]) -> dict[str, int]:
    summed: Counter[str] = Counter()
    for tally in tallies:
        summed.update(tally)
    return dict(sorted(summed.items()))
