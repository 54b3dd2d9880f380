"""Workers in a batch queue, through dask-jobqueue."""

import inspect
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dask_jobqueue
from distributed.core import Status

from tracecap.errors import TracecapError, nearest
from tracecap.pipeline.execution.job_scripts import SlurmJob, as_text

_KINDS = {
    "slurm": dask_jobqueue.SLURMCluster,
    "pbs": dask_jobqueue.PBSCluster,
    "lsf": dask_jobqueue.LSFCluster,
    "sge": dask_jobqueue.SGECluster,
    "htcondor": dask_jobqueue.HTCondorCluster,
}
_OWN_JOBS = ("squeue", "--me", "-h", "-o", "%A")


@contextmanager
def queued_cluster(block: Mapping[str, Any], jobs: int | None) -> Iterator[Any]:
    """A single-threaded worker for each core of each job. The queue pins a job to its GPU."""
    options = dict(block)
    kind, listed_jobs = str(options.pop("kind", "slurm")), options.pop("jobs", 1)
    if kind not in _KINDS:
        raise TracecapError(f"cluster.kind: '{kind}' is unknown. {nearest(kind, _KINDS)}")
    if not isinstance(listed_jobs, int) or listed_jobs < 1:
        raise TracecapError(f"cluster.jobs must be 1 or more, not {listed_jobs!r}.")
    _check_names(options, _KINDS[kind])
    defaults = {"cores": 1, "memory": "4GB", "python": sys.executable, "job_name": "tracecap"}
    options = as_text(defaults | options)
    options.setdefault("processes", options["cores"])
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    refusals: list[Exception] = []
    try:
        options["scheduler_options"] = no_dashboard | options.get("scheduler_options", {})
        job_class = SlurmJob if kind == "slurm" else _KINDS[kind].job_cls
        cluster = _KINDS[kind](job_cls=_recording_refusals(job_class, refusals), **options)
    except (ValueError, TypeError, RuntimeError, OSError) as error:
        raise TracecapError(f"The `cluster:` block is not usable: {error}") from None
    with cluster:
        cluster.scale(jobs=jobs or listed_jobs)
        cluster.sync(_submitted, cluster)
        if refusals:
            cause = " ".join(str(refusals[0]).rpartition("stderr:")[2].split())
            raise TracecapError(f"The {kind} queue did not take a worker's job: {cause}")
        yield cluster


def jobs_have_ended(cluster: Any) -> bool:
    """Whether Slurm lists none of the cluster's jobs, so that no worker can come any more."""
    if not isinstance(cluster, dask_jobqueue.SLURMCluster):
        return False
    try:
        listed = subprocess.check_output(_OWN_JOBS, text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return False
    return {str(job.job_id) for job in cluster.workers.values()}.isdisjoint(listed.split())


async def _submitted(cluster: Any) -> None:
    await cluster


def _recording_refusals(job_class: Any, refusals: list[Exception]) -> type:
    """Dask would log a refused submission in the background, and go on waiting for its worker."""

    async def start(job: Any) -> None:
        try:
            await job_class.start(job)
        except (RuntimeError, OSError) as error:
            refusals.append(error)
            job.status = Status.running

    async def close(job: Any) -> None:
        await job_class.close(job)
        job.status = Status.closed  # which Dask asserts, and dask-jobqueue never sets

    return type(job_class.__name__, (job_class,), {"start": start, "close": close})


def _check_names(options: Mapping[str, Any], kind: Any) -> None:
    classes = (*kind.__mro__, *kind.job_cls.__mro__)
    theirs = (each for each in classes if each.__module__.startswith("dask_jobqueue"))
    known = {name for each in theirs for name in inspect.signature(each.__init__).parameters}
    known = (known | {"kind", "jobs"}) - {"self", "job_cls", "job_kwargs", "base_class_kwargs"}
    for name in options.keys() - known:
        raise TracecapError(f"cluster.{name} is not a setting. {nearest(str(name), known)}")
