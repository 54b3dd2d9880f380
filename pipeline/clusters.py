"""Where tasks run: processes on this machine, a scheduler that exists, or a batch queue."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tracecap.errors import TracecapError, nearest

if TYPE_CHECKING:
    from distributed import Client

_QUEUES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "lsf": "LSFCluster",
    "sge": "SGECluster",
    "htcondor": "HTCondorCluster",
}
_DASK_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.allowed-failures": 10,  # wall-time limits kill workers routinely
    "distributed.scheduler.worker-saturation": 1.0,
    "distributed.admin.system-monitor.gil.enabled": False,
    "logging.distributed": "critical",
    # Dask's default hands every freed tensor back to the kernel, to be faulted in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}
_DETECTOR_BYTES = 3 << 30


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


@contextmanager
def connect(workers: Workers, *, for_detector: bool) -> Iterator[Client]:
    import dask
    from distributed import Client

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DASK_CONFIG))
        for noisy in ("distributed", "tornado", "dask_jobqueue", "asyncio"):
            logging.getLogger(noisy).setLevel(logging.CRITICAL)
        if workers.scheduler:
            target = workers.scheduler
        elif workers.cluster:
            target = stack.enter_context(_queued(workers))
        else:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            target = stack.enter_context(_local(workers.count, for_detector, scratch))
        try:
            client = Client(target, set_as_default=False, timeout=min(workers.patience, 30))
        except (OSError, ValueError) as error:
            raise TracecapError(f"No Dask scheduler answers at {target}: {error}") from None
        yield stack.enter_context(client)


def local_specs(count: int | None, gpus: list[str], most: int) -> list[dict[str, str]]:
    """Each local worker's environment: one per GPU and pinned to it, or else one per core."""
    if not gpus:
        return [{} for _ in range(count or most)]
    return [{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} for i in range(count or len(gpus))]


def visible_gpus() -> list[str]:
    """Found without importing torch, which would take seconds and claim memory on one."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu.strip() for gpu in visible.split(",") if gpu.strip() not in ("", "-1")]
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        return subprocess.check_output(query, text=True, timeout=30).split()
    except (OSError, subprocess.SubprocessError):
        return []


def _local(count: int | None, for_detector: bool, scratch: str) -> Any:
    from dask.system import CPU_COUNT
    from distributed import Nanny, Scheduler, SpecCluster
    from distributed.system import MEMORY_LIMIT

    loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # One thread each, however many workers there are: sums then add up in one order.
    worker = loopback | {"nthreads": 1, "memory_limit": 0, "local_directory": scratch}
    worker |= {"silence_logs": logging.CRITICAL}
    most = min(CPU_COUNT, max(1, MEMORY_LIMIT // _DETECTOR_BYTES)) if for_detector else CPU_COUNT
    environments = local_specs(count, visible_gpus() if for_detector else [], most)
    return SpecCluster(
        scheduler={"cls": Scheduler, "options": loopback | {"port": 0}},
        workers={
            number: {"cls": Nanny, "options": worker | {"env": environment}}
            for number, environment in enumerate(environments)
        },
    )


def _queued(workers: Workers) -> Any:
    """One single-threaded worker per core of a job; a job that asks for one GPU is pinned to it."""
    import dask_jobqueue

    options = dict(workers.cluster)
    kind, jobs = options.pop("kind", "slurm"), options.pop("jobs", 1)
    if kind not in _QUEUES:
        raise TracecapError(f"cluster.kind: '{kind}' is unknown. {nearest(str(kind), _QUEUES)}")
    queue = getattr(dask_jobqueue, _QUEUES[kind])
    _check_options(options, queue)
    defaults = {"cores": 1, "memory": "4GB", "python": sys.executable, "job_name": "tracecap"}
    options = defaults | options
    options.setdefault("processes", options["cores"])
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_options"] = scheduler | options.get("scheduler_options", {})
    try:
        cluster = queue(**options)
    except (ValueError, TypeError, RuntimeError, OSError) as error:
        raise TracecapError(f"The `cluster:` block is not usable: {error}") from None
    try:
        cluster.scale(jobs=workers.count or jobs)
        cluster.sync(cluster._correct_state)  # submits now, so that a refusal is seen at once
    except (RuntimeError, OSError) as error:
        cluster.workers.clear()
        cluster.close()
        raise TracecapError(f"The {kind} queue did not take the workers' job: {error}") from None
    return cluster


def jobs_have_ended(client: Client) -> bool:
    """Whether Slurm knows none of the cluster's jobs, so that no worker can come any more."""
    if type(client.cluster).__name__ != _QUEUES["slurm"]:
        return False
    ours = {str(job.job_id) for job in client.cluster.workers.values()}
    try:
        listed = subprocess.check_output(
            ["squeue", "--me", "-h", "-o", "%A"], text=True, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return ours.isdisjoint(listed.split())


def _check_options(options: dict[str, Any], queue: Any) -> None:
    import inspect

    classes = (*queue.__mro__, *queue.job_cls.__mro__)
    ours = (each for each in classes if each.__module__.startswith("dask_jobqueue"))
    known = {name for each in ours for name in inspect.signature(each.__init__).parameters}
    known = (known | {"kind", "jobs"}) - {"self", "job_kwargs", "base_class_kwargs"}
    for name in options.keys() - known:
        raise TracecapError(f"cluster.{name} is not a setting. {nearest(name, known)}")
