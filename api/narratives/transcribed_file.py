"""The file that `transcribe` writes, and the hidden journal beside it.

Each transcript goes into the journal as it is made, and the file is written whole from that. The
journal also knows every record that was written, so any other one in the file is a person's.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from tracecap.api.narratives.spoken_records import Record, read_records
from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic, explaining_full_disk
from tracecap.files.digests import digest_of
from tracecap.files.locks import try_lock
from tracecap.pipeline.speech.transcripts import Transcript

_REST = 50  # times as long as writing the file took, before it is written again


class Made(msgspec.Struct, tag="made"):
    request: str
    """The fingerprint of the recording's name, the given caption and the model."""
    recording: str
    """The fingerprint of its bytes."""
    transcript: Transcript


class _Written(msgspec.Struct, tag="written"):
    records: list[str]


class TranscribedFile:
    def __init__(self, path: Path, journal: BinaryIO) -> None:
        self.path, self._journal = path, journal
        self.made: dict[str, Made] = {}
        self._written: set[str] = set()
        self._due = 0.0
        journal.seek(0)
        for line in journal.read().splitlines():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a kill may have cut it
                self._note(msgspec.json.decode(line, type=Made | _Written))

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def corrected(self) -> dict[str, Record]:
        """The records that a person has written or changed, as the file has them now."""
        return {r.key: r for r in self._records() if digest_of(r.fields) not in self._written}

    def check_is_for(self, source: Path, keys: set[str]) -> None:
        """A file of other records is not to be replaced."""
        held = {
            r.key for r in self._records() if r.fields.get("timed_caption") or not self._written
        }
        if held - keys and not (self._written and held & keys):
            raise TracecapError(
                f"{self.path} holds records that are not from {source}. Name another output."
            )

    def add(self, entry: Made | _Written) -> None:
        with explaining_full_disk(self.path):
            line = b"\n" + msgspec.json.encode(entry)
            while line:
                line = line[self._journal.write(line) :]
        self._note(entry)

    def save(self, given: Iterable[Record], filled: Callable[[Record], Record | None]) -> None:
        """In the given order. `filled` gives None for a record that is still to be transcribed."""
        began, corrected, ours = time.monotonic(), self.corrected(), set()
        with atomic(self.path) as temporary, temporary.open("wb") as file:
            for record in given:
                if theirs := corrected.pop(record.key, None):
                    file.write((filled(theirs) or theirs if needs_times(theirs) else theirs).line)
                elif ready := filled(record):
                    ours.add(digest_of(ready.fields))
                    file.write(ready.line)
                else:
                    continue
                file.write(b"\n")
            file.writelines(record.line + b"\n" for record in corrected.values())
            if new := ours - self._written:
                self.add(_Written(sorted(new)))
        self._due = time.monotonic() + _REST * (time.monotonic() - began)

    def _note(self, entry: Made | _Written) -> None:
        if isinstance(entry, Made):
            self.made[entry.request] = entry
        else:
            self._written.update(entry.records)

    def _records(self) -> Iterator[Record]:
        for record in read_records(self.path) if self.path.exists() else ():
            if not isinstance(record, Record):
                place, problem = record
                raise TracecapError(
                    f"{place}: {problem} The file is left as it is. Mend or delete that line, or "
                    "name another output."
                )
            yield record


def needs_times(record: Record) -> bool:
    """Whether a person has changed the caption's words, and not the timed ones."""
    try:
        held = msgspec.convert(record.fields, Transcript)
    except msgspec.ValidationError:
        return True
    timed = " ".join(each.utterance for each in held.timed_caption)
    return _letters(held.caption) != _letters(timed)


def _letters(text: str) -> list[str]:
    return [*filter(str.isalnum, text.casefold())]


@contextmanager
def open_transcribed(path: Path) -> Iterator[TranscribedFile]:
    if path.exists() and not path.is_file():
        raise TracecapError(f"{path} is not a file. Name one, such as transcribed.jsonl.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with (journal := path.with_name(f".{path.name}.journal")).open("a+b", buffering=0) as file:
        if not try_lock(file):
            raise TracecapError(f"Another command is writing {path}. Let it end.")
        try:
            yield TranscribedFile(path.resolve() if path.is_symlink() else path, file)
        finally:
            if not journal.stat().st_size:
                journal.unlink()
