"""Signals that ask a run to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tracecap.model.data.loader import STOP_SIGNALS


@contextmanager
def deferring_stops() -> Iterator[list[int]]:
    """Within the block, a stop signal is only listed, so that the step in hand can finish."""
    received: list[int] = []
    with ExitStack() as stack:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            previous = signal.signal(number, lambda number, frame: received.append(number))
            stack.callback(signal.signal, number, previous)
        yield received
