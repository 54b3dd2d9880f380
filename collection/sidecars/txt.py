"""One photograph's caption as a text file, as trainers of image models read it.

Such a file can hold nothing else, so a hidden one beside the catalogue lists what was exported.
A text that it does not list is taken for a person's.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tracecap.collection.sidecars.changes import Change, Outcome
from tracecap.collection.sidecars.fields import printable
from tracecap.collection.sidecars.naming import Target
from tracecap.collection.sidecars.sidecar import MAX_BYTES, Sidecar
from tracecap.errors import BadRecord, TracecapError
from tracecap.files.atomic import explaining_full_disk
from tracecap.files.digests import digest_of
from tracecap.files.locks import wait_for_lock
from tracecap.files.text import open_text

RECORD = ".tracecap-exported"


@dataclass(frozen=True)
class TxtFormat:
    record: Path
    written: dict[str, list[str]]
    """By sidecar: the fingerprint of its text, or two while it was being replaced."""

    @classmethod
    def beside(cls, catalogue: Path) -> TxtFormat:
        record, written = catalogue.absolute().with_name(RECORD), {}
        with suppress(OSError):
            for line in record.read_bytes().splitlines():
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    written.update(msgspec.json.decode(line, type=dict[str, list[str]]))
        return cls(record, written)

    def only(self, targets: Iterable[Target]) -> TxtFormat:
        keys = {self._key(target.sidecar) for target in targets}
        return TxtFormat(self.record, {key: self.written.get(key, []) for key in keys})

    def merge(self, target: Target, sidecar: Sidecar, overwrite: bool) -> tuple[Outcome, bytes]:
        outcome, old = Outcome(sidecar.data is not None), _text_of(sidecar)
        new = _one_line(printable(target.entry.caption))  # a trainer takes each line for a caption
        change = Change(field="caption", old=old or None, new=new or None)
        if _one_line(old) != new:
            if not old or self._own(sidecar) or (new and overwrite):
                outcome.changes.append(change)
            elif new:
                outcome.kept.append(change)
        return outcome, f"{new}\n".encode()

    def write(self, sidecar: Sidecar, data: bytes) -> None:
        """Wherever a kill falls, the record is true of the file."""
        new = _fingerprint(data.decode())
        self._note(sidecar, [*(old := self._own(sidecar)), new])
        sidecar.write(data)
        if old:
            self._note(sidecar, [new])

    def _own(self, sidecar: Sidecar) -> list[str]:
        found = _fingerprint(_text_of(sidecar))
        return [found] if found in self.written.get(self._key(sidecar.path), ()) else []

    def _note(self, sidecar: Sidecar, fingerprints: list[str]) -> None:
        line = msgspec.json.encode({self._key(sidecar.path): fingerprints})
        with suppress(OSError), explaining_full_disk(self.record), self.record.open("ab") as file:
            wait_for_lock(file)
            file.write(b"\n" + line)  # the last line may have been cut

    def _key(self, sidecar: Path) -> str:
        """The same after the catalogue and its photographs have moved together."""
        return digest_of(os.path.relpath(sidecar, self.record.parent))[:16]


def _text_of(sidecar: Sidecar) -> str:
    if not sidecar.data:
        return ""
    try:
        with open_text(sidecar.path) as file:
            return file.read(MAX_BYTES).strip()
    except TracecapError:
        raise BadRecord("damaged sidecar", "it is not text. Move it away.") from None


def _fingerprint(text: str) -> str:
    return digest_of(_one_line(text))[:16]


def _one_line(text: str) -> str:
    return " ".join(text.split())
