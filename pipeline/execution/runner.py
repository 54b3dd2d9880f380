"""Runs the tasks whose shards are missing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from tqdm import tqdm

from tracecap.pipeline.execution.clusters import connect
from tracecap.pipeline.execution.dispatch import dispatch
from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.execution.workers import Workers
from tracecap.store.shards import Receipt, read_receipt
from tracecap.store.writer import Draft

if TYPE_CHECKING:
    from distributed import Client

_WORTH_WORKERS = 3  # seconds of work; two local workers take half of that to start and stop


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

    def summary(self, published: bool) -> str:
        built = ", ".join(f"{stage} {shards}" for stage, shards in self.built.items())
        if built:
            return f"Shards written: {built}."
        return "Every shard was there; the manifest is updated." if published else "Nothing to do."

    def _execute(self, tasks: list[Task]) -> Iterator[Receipt]:
        if self._runs_in_process(tasks):
            return (task.run(self.draft.root) for task in tasks)
        if self._client is None:
            self._client = self.enter_context(connect(self.workers, for_detector=self.for_detector))
        return dispatch(self._client, self.workers, self.draft, tasks)

    def _runs_in_process(self, tasks: list[Task]) -> bool:
        if self.workers.scheduler or self._client:
            return False
        is_light = sum(task.seconds for task in tasks) < _WORTH_WORKERS
        return self.workers.count == 0 or (is_light and not self.workers.queued)
