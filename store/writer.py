"""Changing a store: one command at a time, and nothing visible until the manifest is published."""

import logging
import os
import shutil
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.files.atomic import TEMPORARY, write_bytes, write_json
from tracecap.files.locks import try_lock, wait_for_lock
from tracecap.store.manifest import Manifest
from tracecap.store.reader import MANIFEST, READERS_LOCK, read_manifest

WRITER_LOCK = ".writer"
OWNER = ".owner"
SHARDS = "shards"
CLASSIFIERS = f"{SHARDS}/classifier"
PROGRESS = ".progress"
"""The suffix of an unfinished fine-tuning's weights and optimiser."""
SCRATCH = ".scratch"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    """A store, and the manifest that will replace its present one."""

    root: Path
    manifest: Manifest
    owner: str = ""
    """The text of the `.owner` file. A worker that reads the same text sees the same store."""

    def publish(self) -> bool:
        """Whether that changed anything."""
        if (self.root / MANIFEST).exists() and read_manifest(self.root) == self.manifest:
            return False
        write_json(self.root / MANIFEST, self.manifest)
        return True


def peek(root: Path) -> Draft:
    """A draft for planning only. The store need not exist."""
    home, exists = root.absolute(), (root / MANIFEST).is_file()
    return Draft(home, read_manifest(root) if exists else Manifest(home=str(home)))


@contextmanager
def editing(root: Path) -> Iterator[Draft]:
    """Make the store if need be, and wait for any other command that is changing it."""
    _refuse_foreign(root)
    root.mkdir(parents=True, exist_ok=True)
    if not os.access(root, os.W_OK):
        raise TracecapError(f"{root} is read-only, and this command would change it.")
    with (root / WRITER_LOCK).open("ab") as lock:
        if not try_lock(lock):
            log.warning("Another command is changing %s. Waiting for it to finish.", root)
            wait_for_lock(lock)
        (root / READERS_LOCK).open("ab").close()
        _sweep(root)
        owner = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}"
        write_bytes(root / OWNER, owner.encode())
        try:
            yield Draft(root.absolute(), peek(root).manifest, owner)
        finally:
            (root / OWNER).unlink(missing_ok=True)
            _sweep(root)


def _refuse_foreign(root: Path) -> None:
    """A store deletes files of its own, so it never moves in among someone else's."""
    ours = any((root / name).exists() for name in (MANIFEST, WRITER_LOCK))
    if not ours and any((root / name).exists() for name in (SHARDS, "reports")):
        raise TracecapError(f"{root} holds other files and is not a store. Name a new folder.")
    peek(root)


def _sweep(root: Path) -> None:
    """Remove what an interrupted command left half written."""
    shutil.rmtree(root / SCRATCH, ignore_errors=True)
    for leftover in (*(root / SHARDS).rglob(TEMPORARY), *root.glob(f".*.{'?' * 32}.tmp")):
        leftover.unlink(missing_ok=True)
