"""A sidecar on disk: read only if it may be replaced, and replaced whole."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from tracecap.errors import BadRecord
from tracecap.files.atomic import atomic

MAX_BYTES = 1 << 25


class Sidecar:
    def __init__(self, path: Path, photograph: Path) -> None:
        self.path = path
        self._status = status = path.lstat() if os.path.lexists(path) else None
        if status and (
            not stat.S_ISREG(status.st_mode) or os.path.samestat(status, photograph.stat())
        ):
            raise BadRecord("not a sidecar", "it is a link, or no ordinary file. Move it away.")
        if status and status.st_size > MAX_BYTES:
            raise BadRecord("not a sidecar", f"it has over {MAX_BYTES >> 20} MB. Move it away.")
        self.data = path.read_bytes() if status else None

    def check_writable(self) -> None:
        """Replacing a file needs no leave to write to it, so that must be asked."""
        if self._status and not (self._status.st_mode & 0o222 and os.access(self.path, os.W_OK)):
            raise BadRecord("read-only sidecar", "it may not be written. Change its permissions.")
        if not os.access(self.path.parent, os.W_OK):
            raise BadRecord("read-only folder", "it cannot be written. Change the permissions.")

    def write(self, data: bytes) -> None:
        with atomic(self.path) as temporary:
            temporary.touch()
            if self._status:
                for owner in (-1, self._status.st_uid):  # anyone may keep a group of their own
                    with suppress(OSError):
                        os.chown(temporary, owner, self._status.st_gid)
                with suppress(PermissionError):  # FAT and some shares have no permissions
                    shutil.copystat(self.path, temporary)
            temporary.write_bytes(data)  # last, since photo managers go by the time of change
            if self.data != (self.path.read_bytes() if os.path.lexists(self.path) else None):
                raise BadRecord("busy sidecar", "another program just saved it. Export again.")
