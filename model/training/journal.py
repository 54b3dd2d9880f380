"""What a run reports: to the terminal, to log.jsonl and to TensorBoard."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import torch
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor
from tqdm import tqdm

from tracecap.files.atomic import explaining_full_disk, write_bytes
from tracecap.model.devices import Compute
from tracecap.model.run import LOG, Progress

T = TypeVar("T")


class Meter:
    """Sums losses on the device, so that only a reading makes the host wait for it."""

    def __init__(self, compute: Compute) -> None:
        self._compute = compute
        self.restart()

    def restart(self) -> None:
        self._names: list[str] = []
        self._sums = torch.zeros((), device=self._compute.device)
        self._steps, self._samples, self._waited, self._began = 0, 0, 0.0, time.perf_counter()

    def timed(self, batches: Iterable[T]) -> Iterator[T]:
        """The same batches, noting how long each is waited for."""
        asked = time.perf_counter()
        for batch in batches:
            self._waited += time.perf_counter() - asked
            yield batch
            asked = time.perf_counter()

    def add(self, losses: dict[str, Tensor], samples: int) -> None:
        self._names = list(losses)
        self._sums = self._sums + torch.stack(list(losses.values()))
        self._steps, self._samples = self._steps + 1, self._samples + samples

    def read(self) -> dict[str, float]:
        """Each loss, the speed, and the share of time spent waiting for data, since `restart`."""
        means = (self._compute.summed(self._sums) / self._steps).tolist()
        seconds = time.perf_counter() - self._began
        return dict(zip(self._names, means, strict=True)) | {
            "samples_per_second": self._samples * self._compute.ranks / seconds,
            "data_wait": self._waited / seconds,
        }


def read_log(folder: Path) -> list[dict[str, Any]]:
    entries = []
    with suppress(FileNotFoundError):
        for line in (folder / LOG).read_bytes().splitlines():
            with suppress(ValueError):  # a line that a kill cut short
                entries.append(json.loads(line))
    return entries


class Journal(ExitStack):
    """Entries that were written after the last checkpoint are dropped."""

    def __init__(self, folder: Path, saved: Progress, steps: int) -> None:
        super().__init__()
        step = saved.step
        kept = (
            json.dumps(entry) + "\n"
            for entry in read_log(folder)
            if (entry["step"], entry["kind"] == "validation") <= (step, saved.validated)
        )
        self._log = folder / LOG
        self._board = folder / f"tensorboard/events.out.tfevents.{time.time_ns()}"
        write_bytes(self._log, "".join(kept).encode())
        self._board.parent.mkdir(exist_ok=True)
        restart = Event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
        self._record(Event(file_version="brain.Event:2"), restart)
        bar = tqdm(desc="Training", initial=step, total=steps, unit=" steps", smoothing=0.1)
        self._bar = self.enter_context(bar)

    def write(self, step: int, kind: str, values: dict[str, float]) -> None:
        with explaining_full_disk(self._log), self._log.open("a") as file:
            print(json.dumps({"step": step, "kind": kind} | values), file=file)
        scalars = [Summary.Value(tag=f"{kind}/{k}", simple_value=v) for k, v in values.items()]
        self._record(Event(step=step, summary=Summary(value=scalars)))
        shown = "  ".join(f"{name} {value:.4g}" for name, value in values.items())
        self._bar.write(f"step {step}, {kind}:  {shown}", file=sys.stderr)
        self._bar.update(step - self._bar.n)

    def _record(self, *events: Event) -> None:
        """SummaryWriter would write from a thread, where a full disk ends in a traceback."""
        with explaining_full_disk(self._board), self._board.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())
