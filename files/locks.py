"""Advisory locks. The kernel drops them when their holder dies, so none is ever left stale."""

import fcntl
import io
from typing import IO


class HeldFile(io.FileIO):
    """Open, and so locked, until its last holder lets go of it, which is no cause for a warning."""

    __del__ = io.FileIO.close


def try_lock(file: IO, *, shared: bool = False) -> bool:
    """Lock `file` until it is closed. False if someone else holds it."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # a file system without locks (Lustre's noflock); writes are still atomic
    return True


def wait_for_lock(file: IO, *, shared: bool = False) -> None:
    if not try_lock(file, shared=shared):
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
