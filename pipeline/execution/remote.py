"""What a Dask worker does with a task, including a worker that is not fit to run it."""

import atexit
import ctypes
import gc
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.pipeline.execution.tasks import Task
from tracecap.store.shards import Receipt
from tracecap.store.writer import OWNER

Outcome = str | bytes
"""A message for the user, or a pickled result."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def entry_point(version: str) -> Callable[..., Outcome]:
    """The function that Dask calls.

    Being nested, it travels by value, and its task travels as bytes. So the scheduler needs no
    tracecap, and a worker without it can say so instead of failing to unpickle.
    """

    def tracecap_task(job: bytes, *earlier: Outcome) -> Outcome:
        import socket
        import sys

        if failures := [outcome for outcome in earlier if isinstance(outcome, str)]:
            return failures[0]
        worker = f"The worker on {socket.gethostname()} ({sys.executable})"
        try:
            import tracecap

            if (theirs := getattr(tracecap, "__version__", "unknown")) != version:
                mend = "Install the same version there."
                return f"{worker} has tracecap {theirs}, and this command has {version}. {mend}"
            from tracecap.pipeline.execution.remote import run_job

            return run_job(job, worker)
        except ImportError as error:
            return f"{worker} lacks a package: {error}. Install tracecap there as it is here."

    return tracecap_task


class UnfitWorker(TracecapError):
    """The message says what it lacks, and goes after the worker's name."""


def run_job(job: bytes, worker: str) -> Outcome:
    _tune_process()
    try:
        return pickle.dumps(pickle.loads(job)())
    except UnfitWorker as lack:
        return f"{worker} {lack}"
    except TracecapError as error:
        return str(error)
    except OSError as error:
        return f"{worker} cannot use {error.filename or 'a file'}: {error.strerror or error}."


def run_in_store(root: Path, owner: str, task: Task) -> Receipt:
    try:
        seen = (root / OWNER).read_text()
    except OSError:
        seen = None
    if seen != owner:
        raise UnfitWorker(f"cannot see the store {root}. Put it on a shared file system.")
    return task.run(root)


@cache
def _tune_process() -> None:
    atexit.register(gc.freeze)  # the command waits for this exit, most of which is a collection
    # Dask has glibc hand each freed array back to the kernel, to be faulted in again at once.
    # These are the highest thresholds that glibc would come to by itself.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
