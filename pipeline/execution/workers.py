"""Who is to do a stage's work: the part of every stage's request that says so."""

from dataclasses import dataclass
from typing import Any

from tracecap.errors import TracecapError


@dataclass(frozen=True, kw_only=True)
class Workers:
    workers: int | None = None
    """Local processes or batch jobs. None is one per GPU or core; 0 is this very process."""
    scheduler: str | None = None
    cluster: dict[str, Any] | None = None
    """`kind`, `jobs`, and any argument of that kind's dask-jobqueue class."""
    worker_timeout: float | None = None
    """Seconds to wait while there is no worker."""

    def __post_init__(self) -> None:
        if (self.workers or 0) < 0:
            raise TracecapError(f"workers must be 0 or more, not {self.workers}.")
        if (timeout := self.worker_timeout) is not None and not timeout > 0:
            raise TracecapError(f"worker_timeout must be more than 0 seconds, not {timeout}.")

    @property
    def queued(self) -> bool:
        return bool(self.cluster) and not self.scheduler

    @property
    def patience(self) -> float:
        return self.worker_timeout or (3600 if self.queued else 60)
