"""Keeping transformers' progress bars, advice and tracebacks out of a command's messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging

from tracecap.errors import TracecapError
from tracecap.files.memory import explaining_memory


@contextmanager
def quiet_transformers() -> Iterator[None]:
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def loading(name: str, mend: str = "If it is damaged, download it again.") -> Iterator[None]:
    """Quiet, and with one message for whatever goes wrong."""
    try:
        with explaining_memory(name), quiet_transformers():
            yield
    except TracecapError:
        raise
    except Exception as error:  # each of transformers' readers has its own errors
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        advice = "Install what it needs." if isinstance(error, ImportError) else mend
        raise TracecapError(f"Cannot load {name} ({cause}). {advice}") from error
