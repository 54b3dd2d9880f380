"""Runs the tasks whose shards are missing. Tasks take paths and return receipts."""

from __future__ import annotations

import pickle
import queue
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import count
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

import tracecap
from tracecap.errors import TracecapError
from tracecap.pipeline.clusters import Workers, connect, jobs_have_ended
from tracecap.pipeline.remote import entry_point
from tracecap.pipeline.tasks import Task
from tracecap.store.shards import Receipt, read_receipt
from tracecap.store.writer import Draft

if TYPE_CHECKING:
    from distributed import Client

_JOBS_ENDED = (
    "The workers' jobs have all ended: they failed, were cancelled, or ran out of time. Their logs "
    "say which. Finished shards are kept: the same command goes on from them."
)


class Runner(ExitStack):
    """Starts its cluster when there is first something to do, and stops it on exit."""

    def __init__(self, draft: Draft, workers: Workers, *, for_detector: bool = False) -> None:
        super().__init__()
        self.draft, self.workers, self.for_detector = draft, workers, for_detector
        self.built: Counter[str] = Counter()
        self._client: Client | None = None

    def run(self, tasks: Iterable[Task], label: str) -> dict[str, Receipt]:
        """Every task's receipt, by file. A task must be listed after those that it reads."""
        unique = {task.file: task for task in tasks}
        found = {file: read_receipt(self.draft.root, file) for file in unique}
        receipts = {file: receipt for file, receipt in found.items() if receipt}
        missing = [task for file, task in unique.items() if file not in receipts]
        if not missing:
            return receipts
        shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left"
        work = sum(task.size + 1 for task in missing)
        with tqdm(total=work, desc=label, bar_format=shape, mininterval=1, smoothing=0) as bar:
            for receipt in self._execute(missing):
                task = unique[receipt.shard.file]
                receipts[task.file] = receipt
                self.built[task.stage] += 1
                bar.update(min(task.size + 1, work - bar.n))
        return receipts

    def summary(self) -> str:
        built = ", ".join(f"{stage} {shards}" for stage, shards in self.built.items())
        return f"Shards written: {built}." if built else "Nothing to do: all is up to date."

    def _execute(self, tasks: list[Task]) -> Iterator[Receipt]:
        if self.workers.count == 0 and not self.workers.scheduler:
            yield from (task.run(self.draft.root) for task in tasks)
            return
        client, finished = self._connected(), queue.SimpleQueue[Any]()
        entry, run_id = entry_point(tracecap.__version__), uuid.uuid4().hex[:8]
        futures: dict[str, Any] = {}
        for number, task in enumerate(tasks):
            job = pickle.dumps((self.draft.root, self.draft.owner, task))
            earlier = [futures[file] for file in task.after if file in futures]
            key = f"{task.stage}-{run_id}{len(self.built)}-{number}"
            futures[task.file] = client.submit(entry, job, *earlier, key=key, priority=-number)
            futures[task.file].add_done_callback(finished.put)
        for _ in tasks:
            yield self._receipt(self._next(client, finished))

    def _connected(self) -> Client:
        if self._client is None:
            self._client = self.enter_context(connect(self.workers, for_detector=self.for_detector))
        return self._client

    def _next(self, client: Client, finished: queue.SimpleQueue[Any]) -> Any:
        """The next finished future. Waiting ends in an error if there is nobody to do the work."""
        alone_since, polls = time.monotonic(), count(1)
        while True:
            try:
                future = finished.get(timeout=1)
                if future.status not in ("pending", "lost"):
                    return future
                future.add_done_callback(finished.put)  # its worker died holding the receipt
            except queue.Empty:
                if self._has_workers(client):
                    alone_since = time.monotonic()
                elif time.monotonic() - alone_since > self.workers.patience:
                    raise TracecapError(self._nobody_came()) from None
                elif next(polls) % 10 == 0 and jobs_have_ended(client):
                    raise TracecapError(_JOBS_ENDED) from None

    def _has_workers(self, client: Client) -> bool:
        try:
            return client.status == "running" and bool(client.nthreads())
        except (OSError, AttributeError):
            return False

    def _nobody_came(self) -> str:
        advice = "Start `dask worker` against the scheduler" if self.workers.scheduler else "Retry"
        if self.workers.queued:
            advice = "See whether the jobs are still queued, and read their logs"
        return (
            f"No Dask worker has been there for {self.workers.patience:g} s. {advice}, or raise "
            "--worker-timeout. Finished shards are kept: the same command goes on from them."
        )

    def _receipt(self, future: Any) -> Receipt:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            failure, receipt = future.result(timeout=self.workers.patience)
        except KilledWorker:
            failure = f"Workers keep dying on the task {future.key}. Do they run out of memory?"
        except TimeoutError:
            failure = self._nobody_came()
        except (CancelledError, OSError):
            failure = "The Dask scheduler has gone. Finished shards are kept: run this again."
        if failure:
            raise TracecapError(failure)
        return pickle.loads(receipt)
