"""A task: one shard to write. Stages make tasks, and know nothing of who runs them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracecap.files.digests import digest_of
from tracecap.store.shards import Receipt, Tally, read_receipt, write_shard
from tracecap.store.writer import SHARDS


@dataclass(frozen=True)
class Task:
    stage: str
    file: str
    """Named by all that determines its contents, so a shard that exists is never stale."""
    build: Callable[..., Tally]
    """Called with the path to write, the paths of `after`, and then `arguments`."""
    after: tuple[str, ...] = ()
    """The shards of other tasks that this one reads."""
    arguments: dict[str, Any] = field(default_factory=dict)
    why: str = "its inputs are new or have changed"
    size: float = 0
    """A rough forecast, in bytes, for dry runs and for the progress bar."""
    seconds: float = math.inf
    """A rough forecast, for a task so light that it may not be worth starting workers for."""

    def run(self, root: Path) -> Receipt:
        """It may be done already: Dask runs a task again if the worker with its result dies."""
        inputs = [root / file for file in self.after]
        return read_receipt(root, self.file) or write_shard(
            root, self.file, lambda out: self.build(out, *inputs, **self.arguments)
        )


def shard_name(folder: str, *determinants: object, suffix: str = ".parquet") -> str:
    """`determinants` are the stage's version, its parameters and its inputs' fingerprints."""
    return f"{SHARDS}/{folder}/{digest_of(folder, *determinants)}{suffix}"
