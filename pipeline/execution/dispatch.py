"""Hands tasks to a Dask cluster and collects their results. No array crosses the scheduler."""

import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker

import tracecap
from tracecap.errors import TracecapError
from tracecap.pipeline.execution.remote import entry_point
from tracecap.pipeline.execution.workers import Workers

_KEPT = "Finished work is kept: the same command goes on from it."


class Call(NamedTuple):
    stage: str
    function: Callable[[], Any]
    after: tuple[str, ...] = ()
    """The names of the calls that must end first."""


def dispatch(
    client: Client, where: Workers, calls: Mapping[str, Call]
) -> Iterator[tuple[str, Any]]:
    """Each call's name and result, as it ends. Dask moves a dead worker's tasks to the others."""
    entry, batch = entry_point(tracecap.__version__), uuid.uuid4().hex[:8]
    futures: dict[str, Future] = {}
    # What others wait for goes first, or the run would end with a chain on a single worker.
    awaited = {name for call in calls.values() for name in call.after}
    for number, (name, call) in enumerate(calls.items()):
        job, key = pickle.dumps(call.function), f"{call.stage}-{batch}-{number}"
        earlier = [futures[each] for each in call.after if each in futures]
        priority = len(calls) * (name in awaited) - number
        futures[name] = client.submit(entry, job, *earlier, key=key, priority=priority)
    checked = last_worker = time.monotonic()
    while futures:
        for name in [name for name, f in futures.items() if f.status not in ("pending", "lost")]:
            if result := _pickled_result(futures[name]):
                del futures[name]
                yield name, pickle.loads(result)
        time.sleep(0.05)
        # A queue's scheduler is shared with others, and should not be asked every second.
        if (now := time.monotonic()) - checked >= (5 if where.queued else 1):
            checked = now
            if _has_workers(client):
                last_worker = now
            else:
                _end_if_hopeless(client, where, now - last_worker)


def _pickled_result(future: Future) -> bytes | None:
    """None if the worker has just died holding it."""
    try:
        outcome = future.result(timeout=5)
    except TimeoutError:
        return None
    except KilledWorker:
        outcome = f"Workers keep dying on the task {future.key}. Is their memory too small? {_KEPT}"
    except (CancelledError, OSError):
        outcome = f"The Dask scheduler has gone. {_KEPT}"
    if isinstance(outcome, str):
        raise TracecapError(outcome)
    return outcome


def _has_workers(client: Client) -> bool:
    try:
        return client.status == "running" and bool(client.nthreads())
    except (OSError, AttributeError):  # the connection to the scheduler is lost
        return False


def _end_if_hopeless(client: Client, where: Workers, waited: float) -> None:
    """Ends the wait, with an error, when there is nobody to do the work."""
    if waited > where.patience:
        advice = "Are its jobs still queued?" if where.queued else "Was one started?"
        raise TracecapError(
            f"No Dask worker has been there for {where.patience:g} s. {advice} "
            f"--worker-timeout waits longer. {_KEPT}"
        )
    if where.queued:
        from tracecap.pipeline.execution.queues import jobs_have_ended

        if jobs_have_ended(client.cluster):
            raise TracecapError(
                "The workers' jobs have all ended: they failed, were cancelled, or ran out of "
                f"time. Their logs say which. {_KEPT}"
            )
