"""From `SPLIT=FILE` arguments to the tasks that read those files and split their sentences."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from tracecap.errors import TracecapError
from tracecap.files.patterns import expand, typed_path
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.readers.annotations.entries import namesakes, paths_with_folders
from tracecap.pipeline.readers.annotations.opening import is_plain, open_annotations
from tracecap.pipeline.readers.annotations.options import Annotations, ReadingOptions
from tracecap.pipeline.readers.annotations.transcript import (
    plain_records,
    saved_records,
    transcribe,
)
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.pieces import Piece, cut
from tracecap.pipeline.stages import narratives, sentences
from tracecap.store.image_ids import image_id
from tracecap.store.manifest import Manifest, Source
from tracecap.store.shards import read_receipt
from tracecap.store.writer import SCRATCH, Draft

PIECE_BYTES = 32 << 20
MISREAD = "an earlier version read some words or sentences wrongly"

log = logging.getLogger(__name__)


class Cut(msgspec.Struct, frozen=True):
    unit: str
    plain: bool
    pieces: list[Piece]
    notes: list[str] = []


class Reading:
    """The store's annotation files, and two tasks for each of their pieces.

    A split that is named gets those files. The store's other splits keep theirs.
    """

    def __init__(self, draft: Draft, given: Annotations, scratch: Path) -> None:
        self.root, self.scratch, self.fingerprints = draft.root, scratch, Fingerprints(draft.root)
        self.sources: list[Source] = []
        self.tasks: list[Task] = []
        self.notes: list[str] = []
        """For the user: the columns that are read, and encodings that are guesses."""
        self._follow_moves(manifest := draft.manifest, given)
        known = {(source.split, Path(source.path)): source for source in manifest.sources}
        files = [key for key in known if key[0] not in given.annotations]
        self.globs = {s: each for s, each in manifest.globs.items() if s not in given.annotations}
        for split, remembered in self.globs.items():
            with suppress(TracecapError):  # the files may be gone, now that they are in the store
                files += [(split, path) for pattern in remembered for path in expand(pattern)]
        for split, patterns in given.annotations.items():
            files += [(split, path.absolute()) for pattern in patterns for path in expand(pattern)]
            paths = (typed_path(pattern).absolute() for pattern in patterns)
            self.globs[split] = [str(p) for p in paths if "*" in p.name and p.parent.is_dir()]
        if not files:
            raise TracecapError("There are no narratives to read. Give --annotations train=FILE.")
        flags = {key: value for key in vars(ReadingOptions()) if (value := getattr(given, key))}
        flags = msgspec.json.decode(msgspec.json.encode(flags))  # as a manifest gives them back
        for split, path in sorted(dict.fromkeys(files), key=lambda each: each[0]):
            if (old := known.get((split, path))) and not path.exists():
                self._add_stored(old)
            else:
                meant = split in given.annotations or not given.annotations
                self._add(split, path, (old.options if old else {}) | (flags if meant else {}))
        self._refuse_namesakes()
        self.sentences = [*map(self._sentences, self.tasks)]
        self.misread = any(task.why == MISREAD for task in (*self.tasks, *self.sentences))

    def _follow_moves(self, manifest: Manifest, given: Annotations) -> None:
        """A store that was moved takes a file beside it for its own only if it is the same."""
        for at, old in enumerate(manifest.sources):
            if not (there := old.moved_to) or old.split in given.annotations:
                continue
            path = old.path
            with suppress(TracecapError):
                pieces = self._cut(old.split, Path(there), old.options).pieces
                path = there if [piece.digest for piece in pieces] == old.digests else path
            if path != there:
                log.warning(
                    f"{there} is not the file that the store was built from, and is passed over. "
                    f"To read it, give it with --annotations {old.split}=FILE."
                )
                manifest.globs[old.split] = []
            manifest.sources[at] = msgspec.structs.replace(old, path=path, moved_to="")
        for split, patterns in manifest.globs.items():
            folders = {Path(each.path).parent for each in manifest.sources if each.split == split}
            manifest.globs[split] = [each for each in patterns if Path(each).parent in folders]

    def _add(self, split: str, path: Path, options: dict[str, Any]) -> None:
        found = self._cut(split, path, options)
        if not found.pieces:
            raise TracecapError(f"{path} holds no narratives.")
        read, where = (plain_records, path) if found.plain else (saved_records, self.scratch)
        tasks = [self._narratives(partial(read, where, each), each, path) for each in found.pieces]
        unread = (p for p, t in zip(found.pieces, tasks, strict=True) if not self._has(t.file))
        if not (found.plain or all((self.scratch / piece.digest).exists() for piece in unread)):
            self._cut_afresh(split, path, options)
        digests, lines = [p.digest for p in found.pieces], [p.first_line for p in found.pieces]
        self.sources.append(Source(split, str(path), found.unit, digests, lines, options))
        self.tasks += tasks
        self.notes += found.notes

    def _refuse_namesakes(self) -> None:
        """Those of one file are bad records. Between files, nothing tells which is amiss."""
        files = {
            Path(each.path): each.options for each in self.sources if Path(each.path).is_file()
        }
        owners: dict[str, Path] = {}
        for path, options in files.items() if len(files) > 1 else ():
            listed = partial(_listed, path, msgspec.convert(options, ReadingOptions))
            found = self.fingerprints.learn(f"folders {options}", path, list[str], listed)
            owners |= dict.fromkeys(found, path)
        for image, both in namesakes(owners).items():
            where = dict.fromkeys(str(f) for p, f in owners.items() if image_id(p) == image)
            raise TracecapError(
                f"{' and '.join(where)} list {both}. Photographs are matched by name alone, so "
                "rename one. If they are one photograph, give it the same folder in both files."
            )

    def _add_stored(self, source: Source) -> None:
        """A file may be deleted once it is in the store, unless a shard has to be mended."""
        self.sources.append(source)
        for digest in source.digests:
            files = (shard_name("narratives", v, digest) for v in (narratives.VERSION, 1))
            if not (file := next(filter(self._has, files), None)):
                raise TracecapError(
                    f"{source.path} is gone, and the store's copy of it is damaged. "
                    f"Say where it is now, with --annotations {source.split}=FILE."
                )
            self.tasks.append(Task("narratives", file, narratives.build))

    def _cut(self, split: str, path: Path, options: dict[str, Any]) -> Cut:
        afresh = partial(self._cut_afresh, split, path, options)
        # The split is part of the question, as a Karpathy file gives each split different records.
        question = f"records {split} {PIECE_BYTES} {options}"
        return afresh() if path.is_dir() else self.fingerprints.learn(question, path, Cut, afresh)

    def _cut_afresh(self, split: str, path: Path, options: dict[str, Any]) -> Cut:
        if is_plain(path, how := msgspec.convert(options, ReadingOptions)):
            return Cut("line", True, cut(path, PIECE_BYTES))
        file = open_annotations(path, split, how)
        return Cut(file.unit, False, transcribe(file, self.scratch, PIECE_BYTES), file.notes)

    def _narratives(self, records: Callable[[], object], piece: Piece, path: Path) -> Task:
        old, new = (shard_name("narratives", v, piece.digest) for v in (1, narratives.VERSION))
        why, size = f"{path} is new or has changed", 0.33 * (piece.stop - piece.start)
        task = Task("narratives", new, narratives.build, (), {"records": records}, why, size)
        return self._unless_kept(task, old, narratives.still_holds)

    def _sentences(self, read: Task) -> Task:
        old, new = (shard_name("sentences", v, [read.file], None) for v in (1, sentences.VERSION))
        task = Task("sentences", new, sentences.build, (read.file,), size=0.02 * read.size)
        check = partial(sentences.still_holds, narratives=self.root / read.file)
        return self._unless_kept(task, old, check) if self._has(read.file) else task

    def _unless_kept(self, task: Task, old: str, still_holds: Callable[[Path], bool]) -> Task:
        """A shard of the version before stays wherever this version would write the same."""
        if self._has(task.file) or not self._has(old):
            return task
        shard = self.root / old
        if self.fingerprints.learn("still holds", shard, bool, partial(still_holds, shard)):
            return replace(task, file=old)
        return replace(task, why=MISREAD)

    def _has(self, file: str) -> bool:
        return read_receipt(self.root, file) is not None


def _listed(path: Path, options: ReadingOptions) -> list[str]:
    return paths_with_folders(open_annotations(path, None, options))


def begin_reading(draft: Draft, given: Annotations) -> Reading:
    """For a command that will run the tasks."""
    reading = Reading(draft, given, draft.root / SCRATCH)
    reading.fingerprints.save()
    for note in dict.fromkeys(reading.notes):
        log.warning(note)
    if reading.misread:
        log.warning(f"Some shards are built again, as {MISREAD}.")
    return reading


def plan_reading(draft: Draft, given: Annotations) -> Reading:
    """For a dry run. It leaves the store untouched."""
    with tempfile.TemporaryDirectory() as scratch:
        return Reading(draft, given, Path(scratch))
