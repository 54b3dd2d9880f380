"""A folder's photographs, and the narrative that each has been given.

A store knows a photograph by its file's name alone. So those that share a name get ids that begin
with their albums, and a folder of links has every narrated photograph under its id.
"""

import logging
import os
import threading
from collections import Counter
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec

from tracecap.files.atomic import write_bytes
from tracecap.files.digests import bytes_digest, file_digest
from tracecap.pipeline.readers.annotations.narratives import parse_narrative
from tracecap.pipeline.readers.images import find_images, without_converted
from tracecap.store.image_ids import canonical_id, image_id
from tracecap.studio.guards import Refused
from tracecap.studio.recording.narrative_file import NarrativeFile, Saved

log = logging.getLogger(__name__)


class NarratedFolder:
    """Any thread may call any method. A photograph's name is its path within the folder."""

    def __init__(self, folder: Path, narratives: Path) -> None:
        self.links = narratives.parent.resolve() / f"{narratives.stem}-photographs"
        found = without_converted(find_images([top := folder.resolve()]))
        self._paths = _by_name([p for p in found if self.links not in p.parents], top)
        self._sharing = Counter(image_id(path.name) for path in self._paths.values())
        self.names = [*self._paths]
        self.file = NarrativeFile(narratives)
        self._lock = threading.RLock()
        self._matched: tuple[list[Saved] | None, dict[str, Saved]] = (None, {})
        self._linking = False
        self._link()

    def path(self, name: str) -> Path:
        if name not in self._paths:
            raise Refused(404, f"The folder has no photograph {name}. Load the page again.")
        return self._paths[name]

    def narrated(self) -> dict[str, Saved]:
        """By name, in the file's order."""
        with self._lock:
            if (saved := self.file.saved()) is not self._matched[0]:
                self._matched = saved, self._match(saved)
            return self._matched[1]

    def next_after(self, name: str | None = None) -> str | None:
        """The next without a narrative, after `name` or else after the last that was saved."""
        narrated = self.narrated()
        last = name or next(reversed(narrated), None)
        start = self.names.index(last) + 1 if last else 0
        return next((n for n in self.names[start:] + self.names[:start] if n not in narrated), None)

    def record(self, name: str) -> tuple[dict[str, Any], str] | None:
        """With its version."""
        with self._lock:
            saved = self.narrated().get(name)
            return (self.file.record(saved), saved.version) if saved else None

    def save(self, name: str, fields: dict[str, Any], voice: bytes | None, replaces: str) -> None:
        """`replaces` is the version that the person has seen, if any. Raises BadRecord."""
        with self._lock, self.file.locked():
            old = self.narrated().get(name)
            record = self.file.record(old) if old else self._new(name)
            if voice:
                stem = f"{self.path(name).stem[:40]}-{bytes_digest(voice)[:12]}"
                record |= fields | {"voice_recording": f"voice/{stem}.webm"}
            elif record.get("traces") == fields["traces"]:  # the same take, without its voice
                record["caption"] = fields["caption"]
            else:
                record.pop("voice_recording", None)
                record |= fields
            record["photograph"] = self.file.relative(self.path(name))
            parse_narrative(line := msgspec.json.encode(record))
            if old and old.version not in (replaces, bytes_digest(line)):
                raise Refused(409, f"{name} was given another narrative meanwhile.")
            if voice:  # first, so that no record ever names a recording that is not there
                write_bytes(self.file.path.parent / record["voice_recording"], voice)
            self.file.put(line, old)
            self._link(name)

    def _new(self, name: str) -> dict[str, Any]:
        image = self._free_id(name)
        others = [each.annotator_id for each in self.file.saved() if each.image_id == image]
        # An id such as 1.0 would be read as a number, unless it has its file's ending.
        written = image if canonical_id(image) == image else image + self.path(name).suffix
        return {
            "dataset_id": self.file.path.stem,
            "image_id": written,
            "annotator_id": max(others, default=-1) + 1,
            "photograph_digest": file_digest(self.path(name)),
        }

    def _free_id(self, name: str) -> str:
        taken = {each.image_id for each in self.file.saved() if each.photograph}
        path = self.path(name)
        if self._sharing[plain := image_id(path.name)] == 1 and plain not in taken:
            return plain
        in_album = image_id(f"{path.parent.name}-{plain}{path.suffix}")
        choices = chain([in_album], (f"{in_album}-{n}" for n in count(2)))
        return next(each for each in choices if each not in taken and each not in self._sharing)

    def _match(self, saved: list[Saved]) -> dict[str, Saved]:
        """By its path. If that has gone, by its file's name and bytes."""
        names = {path: name for name, path in self._paths.items()}
        alike: dict[str, list[Path]] = {}
        for path in names:
            alike.setdefault(path.name, []).append(path)
        matched = {}
        for each in saved:
            if (at := each.photograph) and at not in names and not at.exists():
                moved = filter(Path.is_file, alike.get(at.name, []))
                at = next((p for p in moved if file_digest(p) == each.photograph_digest), None)
            if at in names:
                matched[names[at]] = each
        return matched

    def _link(self, name: str | None = None) -> None:
        """One photograph, or all of them when the links are first needed."""
        narrated = self.narrated()
        if name and self._linking:
            wanted = {narrated[name].image_id: self.path(name)}
        else:
            wanted = {s.image_id: s.photograph for s in self.file.saved() if s.photograph}
            wanted |= {each.image_id: self.path(name) for name, each in narrated.items()}
            plain = all(image_id(path.name) == image for image, path in wanted.items())
            if plain and len(self._sharing) == len(self.names):
                return
            self._linking = True
            log.warning(f"Some photographs share a name. To train, give --images {self.links}")
        try:
            for image, path in wanted.items():
                self.links.mkdir(exist_ok=True)
                if (link := self.links / f"{image}{path.suffix}").is_symlink():
                    link.unlink()
                link.symlink_to(os.path.relpath(path, self.links))
        except OSError as error:  # the narrative is saved, and the next start tries again
            log.warning(f"Cannot make links in {self.links}: {error.strerror}.")


def _by_name(paths: list[Path], top: Path) -> dict[str, Path]:
    named = {str(path.relative_to(top if top.is_dir() else top.parent)): path for path in paths}
    for name, path in [*named.items()]:
        if os.fsencode(path).decode(errors="replace") != str(path):
            log.warning(f"{str(path)!a} is passed over: its name is not UTF-8. Rename it.")
            del named[name]
    if not named:
        raise Refused(404, f"{top} has no photographs to record narratives of.")
    return named
