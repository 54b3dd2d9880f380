"""Files that are whole or absent, whenever the process dies."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tracecap.errors import TracecapError

TEMPORARY = ".*.tmp"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A unique temporary path that is synced and renamed to `path` if the block succeeds."""
    temporary = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex}.tmp")  # within 255 bytes
    with explaining_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            _sync(temporary)
            temporary.replace(path)
            _sync(path.parent)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def explaining_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise TracecapError(
                f"Cannot write {path}: {os.strerror(error.errno)}. Finished work is kept: "
                "free some space and run the same command again."
            ) from None
        raise


def write_bytes(path: Path, data: bytes) -> None:
    """Write atomically, and leave the file untouched if it already holds `data`."""
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
