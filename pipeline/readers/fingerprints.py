"""Remembers what was learnt by reading a user's file, for as long as the file is untouched.

It is only a cache: shards are named by contents, so a file that was copied or touched is read
again, and then nothing is rebuilt.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tracecap.files.atomic import write_bytes
from tracecap.files.digests import file_digest
from tracecap.pipeline.readers import pieces

T = TypeVar("T")


class Fingerprints:
    def __init__(self, store: Path | None = None) -> None:
        self._path = store / ".fingerprints" if store else None
        self._entries: dict[str, tuple[str, dict[str, Any]]] = {}
        if self._path:
            with suppress(OSError, msgspec.DecodeError):
                data = self._path.read_bytes()
                self._entries = msgspec.msgpack.decode(
                    data, type=dict[str, tuple[str, dict[str, Any]]]
                )

    def digest(self, path: Path) -> str:
        return self.learn("digest", path, str, lambda: file_digest(path))

    def digest_if_readable(self, path: Path) -> str | None:
        with suppress(OSError):
            return self.digest(path)
        return None

    def cut(self, path: Path, size: int) -> list[pieces.Piece]:
        return self.learn(f"cut {size}", path, list[pieces.Piece], lambda: pieces.cut(path, size))

    def learn(self, question: str, path: Path, kind: type[T], read: Callable[[], T]) -> T:
        """The remembered answer if the file has not changed since, or else what `read` finds."""
        key, stamp = path.absolute().as_uri(), _stamp(path)
        if key not in self._entries or self._entries[key][0] != stamp:
            self._entries[key] = (stamp, {})
        answers = self._entries[key][1]
        if question not in answers:
            answers[question] = msgspec.to_builtins(read())
        return msgspec.convert(answers[question], kind)

    def save(self) -> None:
        if self._path:
            write_bytes(self._path, msgspec.msgpack.encode(self._entries, order="sorted"))


def _stamp(path: Path) -> str:
    """Unlike the modification time, ctime cannot be set back."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
