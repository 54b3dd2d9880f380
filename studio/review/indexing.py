"""Search by meaning, whose index is brought up to date in the background."""

import logging
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tracecap import TracecapError
from tracecap.api.archive.search import Index
from tracecap.collection.catalogue import Entry
from tracecap.files.hub import on_progress

log = logging.getLogger(__name__)


class Indexing:
    """It waits to be started: one who only corrects captions needs no second model."""

    def __init__(self, catalogue: Path) -> None:
        self.state: dict[str, Any] = {"stage": "waiting"}
        """As the page reads it. It is replaced whole, so that any thread may read it."""
        self.index: Index | None = None
        self._catalogue = catalogue
        self._covered: set[Path] = set()
        self._starting = threading.Lock()

    def cover(self, entries: Sequence[Entry], *, retry: bool = False) -> None:
        """Begin, unless it is under way, has failed, or has all these photographs already."""
        with self._starting:
            if self.state["stage"] not in ("waiting", "ready", *(["failed"] * retry)):
                return
            if (paths := {entry.path for entry in entries}) - self._covered or retry:
                self._covered, self.state = paths, {"stage": "loading"}
                threading.Thread(target=self._work, name="indexing", daemon=True).start()

    def _progress(self, stage: str, done: int, total: int) -> None:
        working = {"stage": stage, "done": done, "total": total}
        self.state = working if done < total else {"stage": "loading"}

    def _work(self) -> None:
        on_progress.set(partial(self._progress, "downloading"))
        try:
            progress = partial(self._progress, "indexing")
            self.index = Index(catalogue=self._catalogue, progress=progress)
        except Exception as error:  # even after a bug, the page must not wait for ever
            foreseen = isinstance(error, TracecapError | OSError)
            said = str(error) if foreseen else f"The index was not built: {error!r}."
            log.error(f"Error: {said} Words are still found.", exc_info=not foreseen)
            self.state = {"stage": "failed", "error": said}
        else:
            self.state = {"stage": "ready"}
