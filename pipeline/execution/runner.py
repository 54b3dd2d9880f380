"""Runs the tasks whose shards are missing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from tqdm import tqdm

from tracecap.pipeline.execution.remote import run_in_store
from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.execution.workers import Workers
from tracecap.store.shards import Receipt, read_receipt
from tracecap.store.writer import Draft

_WORTH_WORKERS = 3  # seconds of work; two local workers take half of that to start and stop


class Runner(ExitStack):
    """Starts its cluster when there is first something to do, and stops it on exit."""

    def __init__(self, draft: Draft, where: Workers, *, for_detector: bool = False) -> None:
        super().__init__()
        self.draft, self.where, self.for_detector = draft, where, for_detector
        self.built: Counter[str] = Counter()
        self._client: Any = None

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
        is_light = sum(task.seconds for task in tasks) < _WORTH_WORKERS and not self.where.queued
        if (self.where.workers == 0 or is_light) and not (self.where.scheduler or self._client):
            return (task.run(self.draft.root) for task in tasks)
        from tracecap.pipeline.execution import clusters, dispatch  # Dask is slow to import

        if self._client is None:
            self._client = self.enter_context(clusters.connect(self.where, self.for_detector))
        run = partial(run_in_store, self.draft.root, self.draft.owner)
        calls = {t.file: dispatch.Call(t.stage, partial(run, t), t.after) for t in tasks}
        return (receipt for _, receipt in dispatch.dispatch(self._client, self.where, calls))
