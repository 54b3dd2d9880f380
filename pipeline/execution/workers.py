"""Who is to do a stage's work."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    """Local processes or batch jobs. None is one per GPU or core; 0 is this very process."""
    scheduler: str | None = None
    cluster: dict[str, Any] = field(default_factory=dict)
    """`kind`, `jobs`, and any argument of that kind's dask-jobqueue class."""
    timeout: float | None = None
    """Seconds to wait while there is no worker."""

    @property
    def queued(self) -> bool:
        return bool(self.cluster) and not self.scheduler

    @property
    def patience(self) -> float:
        return self.timeout or (3600 if self.queued else 60)
