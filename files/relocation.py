"""Recorded paths, in a project that has been moved or copied since."""

import os
from pathlib import Path


def relocated(path: str, then: str, now: Path) -> str:
    """Where `path` is for a folder that was at `then`: at the same place relative to it, if
    something is there, or else where it was. Its last part may be a glob."""
    if not then or then == str(now.absolute()):
        return path
    moved = Path(os.path.normpath(now.absolute() / os.path.relpath(path, then)))
    found = moved.exists() or ("*" in moved.name and any(moved.parent.glob(moved.name)))
    return str(moved) if found else path
