"""From `SPLIT=FILE` arguments to pieces of plain JSON Lines that workers can read side by side."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic
from tracecap.files.digests import digest_of
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.readers.annotations.formats import expand, is_plain, transcribe
from tracecap.pipeline.readers.annotations.options import Annotations
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.pieces import Piece, cut
from tracecap.pipeline.stages import narratives
from tracecap.store.manifest import Source
from tracecap.store.shards import read_receipt
from tracecap.store.writer import Draft

PIECE_BYTES = 32 << 20


class Cut(msgspec.Struct, frozen=True):
    unit: str
    plain: bool
    pieces: list[Piece]


@dataclass(frozen=True)
class Reading:
    """The store's annotation files, and a task for each of their pieces."""

    sources: list[Source]
    tasks: list[Task]
    globs: dict[str, list[str]]


def plan_reading(
    draft: Draft,
    given: Annotations,
    fingerprints: Fingerprints,
    scratch: Path,
) -> Reading:
    """A split that is named gets those files. The store's other splits keep theirs."""
    annotations = given.annotations
    kept = {
        (s.split, Path(s.path)): s for s in draft.manifest.sources if s.split not in annotations
    }
    named = [
        (split, path.absolute())
        for split, patterns in annotations.items()
        for pattern in patterns
        for path in expand(pattern)
    ]
    if not kept and not named:
        raise TracecapError("There are no narratives to read. Give --annotations train=FILE.")
    globs = {
        split: each for split, each in draft.manifest.globs.items() if split not in annotations
    }
    for split, remembered in globs.items():
        with suppress(TracecapError):  # the files may be gone, now that they are in the store
            named += [(split, path) for pattern in remembered for path in expand(pattern)]
    for split, patterns in annotations.items():
        paths = (Path(pattern).expanduser().absolute() for pattern in patterns)
        globs[split] = [str(p) for p in paths if "*" in p.name and p.parent.is_dir()]
    reading = Reading([], [], globs)
    for split, path in sorted(dict.fromkeys([*kept, *named]), key=lambda each: each[0]):
        if path.exists():
            source, tasks = _read(draft.root, split, path, fingerprints, scratch)
        else:
            source, tasks = kept[split, path], _already_read(draft.root, kept[split, path])
        reading.sources.append(source)
        reading.tasks.extend(tasks)
    return reading


def _read(
    root: Path, split: str, path: Path, fingerprints: Fingerprints, scratch: Path
) -> tuple[Source, list[Task]]:
    copy = scratch / f"{digest_of(split, str(path))}.jsonl"

    def transcribed() -> str:
        with atomic(copy) as temporary, temporary.open("wb") as out:
            return transcribe(path, split, out)

    def cut_afresh() -> Cut:
        if is_plain(path):
            return Cut("line", True, cut(path, PIECE_BYTES))
        return Cut(transcribed(), False, cut(copy, PIECE_BYTES))

    # The split is part of the question, as a Karpathy file gives each split different records.
    known = fingerprints.learn(f"narratives {split} {PIECE_BYTES}", path, Cut, cut_afresh)
    if not known.pieces:
        raise TracecapError(f"{path} holds no narratives.")
    tasks = [_task(path if known.plain else copy, piece, path) for piece in known.pieces]
    if not (known.plain or copy.exists() or all(read_receipt(root, task.file) for task in tasks)):
        transcribed()
    digests, lines = [p.digest for p in known.pieces], [p.first_line for p in known.pieces]
    return Source(split, str(path), known.unit, digests, lines), tasks


def _already_read(root: Path, source: Source) -> list[Task]:
    """A file may be deleted once it is in the store, unless a shard has to be mended from it."""
    path = Path(source.path)
    pieces = zip(source.digests, source.first_lines, strict=True)
    tasks = [_task(path, Piece(0, 0, digest=d, first_line=line), path) for d, line in pieces]
    if not all(read_receipt(root, task.file) for task in tasks):
        raise TracecapError(
            f"{path} is gone, and the store's copy of it is damaged. "
            f"Say where it is now, with --annotations {source.split}=FILE."
        )
    return tasks


def _task(readable: Path, piece: Piece, original: Path) -> Task:
    return Task(
        "narratives",
        shard_name("narratives", narratives.VERSION, piece.digest),
        narratives.build,
        arguments={"path": readable, "piece": piece},
        why=f"{original} is new or has changed",
        size=0.33 * (piece.stop - piece.start),
    )
