"""Search by meaning, whose index is brought up to date in the background."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tracecap
from tracecap.collection.catalogue import Entry
from tracecap.files.hub import on_progress
from tracecap.studio.loading import Model, failure


class Indexing:
    """It waits to be started: one who only corrects captions needs no second model."""

    def __init__(self, catalogue: Path, model: Model, **keywords: Any) -> None:
        self.state: dict[str, Any] = {"stage": "waiting"}
        """As the page reads it. It is replaced whole, so that any thread may read it."""
        self.index: tracecap.Index | None = None
        self._model = model
        # In this process, which leaves the other cores to the page, and no worker after Ctrl-C.
        self._keywords: dict[str, Any] = keywords | {"catalogue": catalogue, "workers": 0}
        self._covered: set[Path] = set()
        self._starting = threading.Lock()

    def cover(self, entries: Sequence[Entry], *, retry: bool = False) -> None:
        """Begin, unless it is under way, has failed, or has all these photographs already."""
        with self._starting:
            stage, paths = self.state["stage"], {entry.path for entry in entries}
            behind = stage in ("waiting", "ready") and not paths <= self._covered
            if behind or (retry and stage == "failed"):
                self._covered, self.state = paths, {"stage": "loading"}
                threading.Thread(target=self._work, name="indexing", daemon=True).start()

    def _progress(self, stage: str, done: int, total: int) -> None:
        working = {"stage": stage, "done": done, "total": total}
        self.state = working if done < total else {"stage": "loading"}

    def _work(self) -> None:
        while self._model.state["stage"] in ("downloading", "loading"):
            time.sleep(0.2)  # transformers changes global state as it loads, so models take turns
        on_progress.set(partial(self._progress, "downloading"))
        try:
            progress = partial(self._progress, "indexing")
            self.index = tracecap.Index(progress=progress, **self._keywords)
        except Exception as error:  # even after a bug, the page must not wait for ever
            self.state = failure(error, "The index was not built", "Words are still found.")
        else:
            self.state = {"stage": "ready"}
