"""The model behind the page, which may still be on its way."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from tracecap import Captioner, TracecapError
from tracecap.files.hub import ModelFiles, on_progress
from tracecap.studio.guards import Refused

log = logging.getLogger(__name__)


class Model:
    """A captioner that is loaded already."""

    def __init__(self, captioner: Captioner) -> None:
        self.name, self.run = captioner.name, captioner.run
        self.state: dict[str, Any] = {"stage": "ready"}
        """As the page reads it. It is replaced whole, so that any thread may read it."""
        self._captioner: Captioner | None = captioner

    @property
    def captioner(self) -> Captioner:
        if self._captioner is None:
            raise Refused(503, f"{self.name} is not loaded yet.")
        return self._captioner

    @property
    def reads_photographs(self) -> bool:
        return self.run is None or self.captioner.reads_photographs

    def start(self) -> None:
        """Load it, unless that is done or under way."""


class NoModel(Model):
    """For a page that needs no captions, and so must not wait for a model or a network."""

    def __init__(self) -> None:
        self.name, self.run, self._captioner = "A captioning model", None, None
        self.state = {"stage": "failed", "error": "To caption, start the studio without --record."}


class Loading(Model):
    """A pretrained model that is fetched and loaded in the background, and again if that fails."""

    def __init__(self, files: ModelFiles, load: Callable[[], Captioner]) -> None:
        self.name, self.run, self._captioner = files.name, None, None
        self.state = {"stage": "waiting"}
        self._files, self._load = files, load
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            if self.state["stage"] in ("waiting", "failed"):
                self._progress(0, self._files.missing_bytes)
                threading.Thread(target=self._work, name="loading", daemon=True).start()

    def _progress(self, done: int, total: int) -> None:
        stage = "downloading" if done < total else "loading"
        self.state = {"stage": stage, "done": done, "total": total}

    def _work(self) -> None:
        on_progress.set(self._progress)
        try:
            self._captioner = self._load()
        except Exception as error:  # even after a bug, the page must not wait for ever
            what, then = f"{self.name} did not load", "Retry on the page tries again."
            self.state = failure(error, what, then)
        else:
            log.info("The model is ready.")
            self.state = {"stage": "ready"}


def failure(error: Exception, what: str, then: str) -> dict[str, Any]:
    """Logs why background work ended, and gives that as a state. `what` introduces a bug."""
    foreseen = isinstance(error, TracecapError | OSError)
    said = str(error) if foreseen else f"{what}: {error!r}."
    log.error(f"Error: {said} {then}", exc_info=not foreseen)
    return {"stage": "failed", "error": said}
