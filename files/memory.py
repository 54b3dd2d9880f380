"""Whether there is memory for a model, asked before the kernel ends the process without a word."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tracecap.errors import TracecapError
from tracecap.files.sizes import size_text

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_FILES = {  # by controller: version 2 has none. The limit, the use, and the file cache in it
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
_RAN_OUT = ("out of memory", "allocate memory", "bad_alloc")
_LESS = "Close other programs, or use a smaller model"


def require_memory(needed_bytes: int, what: str) -> None:
    """Raises unless this process can have that many bytes more. `what` begins the message."""
    free, where, mend = min(_allowances())
    if free < needed_bytes:
        raise TracecapError(
            f"{what} needs about {size_text(needed_bytes)} of memory, and only "
            f"{size_text(max(free, 0))} is free {where}. {mend}, or use a smaller model."
        )


@contextmanager
def explaining_memory(what: str, mend: str = _LESS) -> Iterator[None]:
    """For when it runs out all the same, on the CPU or a GPU. torch says so in a RuntimeError."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        said = str(error).lower()
        if not (isinstance(error, MemoryError) or any(sign in said for sign in _RAN_OUT)):
            raise
        raise TracecapError(f"{what} ran out of memory. {mend}.") from None


def _allowances() -> Iterator[tuple[int, str, str]]:
    yield psutil.virtual_memory().available, "on this machine", "Close other programs"
    for free in _free_in_cgroups():
        yield free, "in this container or job", "Give it more"
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY:
        yield limit - psutil.Process().memory_info().vms, "under `ulimit -v`", "Raise that limit"


def _free_in_cgroups() -> Iterator[int]:
    """Docker and Slurm set a limit on the process's own group, or on one above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller in CGROUP_FILES:
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such group here, or its limit is "max"
                    yield _free_in(CGROUPS / controller / level, *CGROUP_FILES[controller])


def _free_in(group: Path, limit: str, use: str, prefix: str) -> int:
    """Cached files count as used, but the kernel gives them up on demand."""
    stats = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached = sum(int(stats.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
    return int((group / limit).read_text()) - int((group / use).read_text()) + cached
