"""Walking a folder of the user's files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from tracecap.errors import TracecapError


def files_under(top: Path, visited: set[str] | None = None) -> Iterator[Path]:
    """Every file that is not hidden, through links to folders too, and each folder once.

    Walks that share `visited` skip each other's folders.
    """
    visited = set() if visited is None else visited
    for folder, subfolders, names in os.walk(top, onerror=_cannot_list, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _cannot_list(error: OSError) -> NoReturn:
    raise TracecapError(f"Cannot list {error.filename}: {error.strerror}.") from error
