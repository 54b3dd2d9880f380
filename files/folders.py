"""Walking a folder of the user's files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from tracecap.errors import TracecapError

# Thumbnails, deleted files and old copies. A folder called "thumbnails" may be a person's own.
_SYSTEM_FOLDER = re.compile(
    r"""/(
        @eaDir | @sharebin | [#]recycle | [#]snapshot                  # Synology
      | @__thumb | @Recycle | @Recently-Snapshot | @Transcode          # QNAP
      | ~snapshot                                                      # NetApp
      | [$]RECYCLE[.]BIN | RECYCLER | System[ ]Volume[ ]Information    # Windows
      | __MACOSX | Network[ ]Trash[ ]Folder                            # macOS
      | lost[+]found                                                   # Linux
      | [^/]*[.](lrdata | lrcat-data)                                  # Lightroom
      | [^/]*[.]photoslibrary/(?!originals$ | Masters$)[^/]*           # Apple Photos
    )$""",
    re.IGNORECASE | re.VERBOSE,
)


def files_under(top: Path, visited: set[str] | None = None) -> Iterator[Path]:
    """Every file that is not hidden, through links to folders too, and each folder once.

    Folders that a system keeps for itself are left out, unless one is `top`. Walks that share
    `visited` skip each other's folders.
    """
    visited = set() if visited is None else visited
    for folder, subfolders, names in os.walk(top, onerror=_cannot_list, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not (name.startswith(".") or _SYSTEM_FOLDER.search(f"{real}/{name}"))
        )
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _cannot_list(error: OSError) -> NoReturn:
    raise TracecapError(f"Cannot list {error.filename}: {error.strerror}.") from error
