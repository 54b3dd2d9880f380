"""Advisory locks. The kernel drops them when their holder dies, so none is ever left stale."""

import fcntl
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class HeldFile(io.FileIO):
    """Open, and so locked, until its last holder lets go of it, which is no cause for a warning."""

    __del__ = io.FileIO.close


def try_lock(file: IO | int, *, shared: bool = False) -> bool:
    """Lock `file` until it is closed. False if someone else holds it."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # a file system without locks (Lustre's noflock); writes are still atomic
    return True


def wait_for_lock(file: IO | int, *, shared: bool = False) -> None:
    if not try_lock(file, shared=shared):
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """For a file that is replaced by renaming, which would take a lock of its own with it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        wait_for_lock(descriptor)
        yield
    finally:
        os.close(descriptor)
