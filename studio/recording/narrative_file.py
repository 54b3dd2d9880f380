"""The file of recorded narratives. Saving changes one line, and leaves the others' bytes alone."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tracecap.collection.ledger import Stamp, stamp_of
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.atomic import atomic
from tracecap.files.digests import bytes_digest
from tracecap.files.locks import wait_for_lock
from tracecap.store.image_ids import canonical_id


class _Head(msgspec.Struct):
    image_id: str | int
    annotator_id: int | None = None
    photograph: str = ""
    photograph_digest: str = ""


class Saved(NamedTuple):
    line: int
    version: str
    """The fingerprint of the line."""
    image_id: str
    annotator_id: int
    photograph: Path | None
    """None in a record that was made elsewhere."""
    photograph_digest: str


class NarrativeFile:
    def __init__(self, path: Path) -> None:
        self.path = path.parent.resolve() / path.name
        self._stamp: Stamp = ()
        self._saved: list[Saved] = []
        is_other = self.path.exists() and not self.saved() and any(map(bytes.strip, self._lines()))
        if is_other or path.suffix.lower() in (".gz", ".csv"):
            raise TracecapError(
                f"{path} is not plain JSON Lines of narratives, so none can be added to it. Name "
                "a .jsonl file with --narratives."
            )
        with self.locked():  # a folder that cannot be written to is named before anyone speaks
            pass

    def saved(self) -> list[Saved]:
        """As the file is now. It is the same list until the file changes."""
        if (stamp := stamp_of(self.path)) != self._stamp:
            self._saved, self._stamp = [*self._read()], stamp
        return self._saved

    def record(self, saved: Saved) -> dict[str, Any]:
        return next(msgspec.json.decode(s) for n, s in self._numbered() if n == saved.line)

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.path.parent)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against another studio that saves to the same file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_name(f".{self.path.name}.lock").open("a") as file:
            wait_for_lock(file)
            yield

    def put(self, line: bytes, replacing: Saved | None) -> None:
        with atomic(self.path.resolve()) as temporary, temporary.open("wb") as file:
            for number, old in enumerate(self._lines()):
                kept = line if replacing and number == replacing.line else old.removesuffix(b"\n")
                file.write(kept + b"\n")
            if not replacing:
                file.write(line + b"\n")

    def _lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            yield from file

    def _numbered(self) -> Iterator[tuple[int, bytes]]:
        return enumerate(line.removeprefix(codecs.BOM_UTF8).strip() for line in self._lines())

    def _read(self) -> Iterator[Saved]:
        for number, line in self._numbered():
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError, BadRecord):
                head = msgspec.json.decode(line, type=_Head, strict=False)
                where = Path(os.path.normpath(self.path.parent / head.photograph))
                yield Saved(
                    number,
                    bytes_digest(line),
                    canonical_id(head.image_id),
                    head.annotator_id or 0,
                    where if head.photograph else None,
                    head.photograph_digest,
                )
