"""Captioning a whole collection of photographs, in bounded memory and past the bad ones."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from tracecap.api.archive.drafting import Drafter, fingerprint
from tracecap.api.archive.maps import MapFolder
from tracecap.api.backends.backend import Captioned, Steering
from tracecap.api.captioner import Captioner
from tracecap.api.inputs import BoxesLike, PathLike, Paths, TraceLike, paths_of
from tracecap.api.photographs import find_photographs
from tracecap.api.requests import request_of
from tracecap.api.scripts import sparing_the_script
from tracecap.collection.caption_file import CaptionFile, Need, Plan, open_captions
from tracecap.collection.sheet import Sheet, read_sheet
from tracecap.collection.sheet_paths import Matched, match_rows
from tracecap.errors import BadRecord, TracecapError, name_items
from tracecap.files.patterns import typed_path
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.readers.annotations.options import ReadingOptions

if TYPE_CHECKING:
    from tracecap.api.archive.keywords import Tagger

_NAMED = 100  # in a warning

log = logging.getLogger(__name__)


def caption_folder(
    captioner: Captioner,
    images: Paths,
    output: PathLike,
    *,
    trace: TraceLike | None = None,
    tau: float | None = None,
    boxes: BoxesLike | None = None,
    maps: PathLike | None = None,
    known: PathLike | None = None,
    encoding: str | None = None,
    image_column: str | None = None,
    caption_column: str | Sequence[str] = (),
    keywords: bool = False,
    vocabulary: PathLike | Sequence[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> dict[str, Any]:
    """Caption every photograph in folders or files, into a .csv or .jsonl. The same call resumes.

    `known` is the archive's own sheet: what it describes gets no draft. `vocabulary` has the terms
    for `keywords`. `maps` is a folder for figures of each noun's attention and Grad-CAM. Returns
    what `--json` prints: how many photographs were `captioned` now and `kept` from before, and
    why each of the `skipped` was.
    """
    flags = locals()
    where = request_of(Workers, {name: flags[name] for name in Workers.__annotations__})
    reading = {name: flags[name] for name in ReadingOptions.__annotations__}
    sheet = None if known is None else sheet_of(known, output, reading)
    tagger = tagger_of(keywords, vocabulary)
    steering, given = captioner.steering(trace, tau, boxes), paths_of(images)
    photographs, run = find_photographs(given), fingerprint(captioner, steering)
    matched = _match(sheet, photographs, given) if sheet else Matched({}, [])
    figures = None if maps is None else MapFolder(typed_path(maps), captioner, run)
    plan = Plan(run, tagger.fingerprint if tagger else "", sheet, matched.known)
    with open_captions(typed_path(output), plan) as file:
        file.review(tqdm(photographs, "Checking", unit="photo", mininterval=1, delay=3))
        _warn_of_rows(file)
        skipped = _fill(file, Drafter(captioner, steering, tagger, figures), run, where)
    done: dict[str, Any] = {name: file.counts[name] for name in ("captioned", "kept")}
    done["skipped"] = skipped
    if sheet:
        done |= {"known": file.counts["known"], "unmatched": matched.unmatched}
    if tagger:
        done |= {"tagged": file.counts["tagged"]}
    lists = {"outdated": [*map(str, file.corrected)], "disputed": file.disputed}
    return done | {name: items for name, items in lists.items() if items}


def sheet_of(known: PathLike, output: PathLike, reading: Mapping[str, Any]) -> Sheet:
    if typed_path(known).resolve() == typed_path(output).resolve():
        raise TracecapError(f"{known} is the sheet, which is only read. Name another --output.")
    return read_sheet(typed_path(known), request_of(ReadingOptions, reading))


def tagger_of(keywords: bool, vocabulary: PathLike | Sequence[str] | None) -> Tagger | None:
    if not keywords and vocabulary is None:
        return None
    from tracecap.api.archive.keywords import Tagger

    return Tagger(
        typed_path(vocabulary) if isinstance(vocabulary, str | os.PathLike) else vocabulary
    )


def _match(sheet: Sheet, photographs: list[Path], given: Sequence[Path]) -> Matched:
    matched = match_rows(sheet, photographs, given)
    for note in sheet.notes:
        log.info(note)
    for row in matched.unmatched[:_NAMED]:
        log.warning(row)
    if rest := matched.unmatched[_NAMED:]:
        log.warning(f"{len(rest):,} more rows are not used. --json lists them all.")
    return matched


def _fill(file: CaptionFile, drafter: Drafter, run: str, where: Workers) -> dict[str, str]:
    """Returns why each photograph that was skipped was."""
    needs, figures, skipped = dict(file.due), drafter.figures, {}
    for path, since in file.replaced_at.items():
        if figures and not figures.has(path, since):
            needs[path] = Need(True, path in needs and needs[path].keywords)
    if drafter.tagger and any(need.keywords for need in needs.values()):
        drafter.tagger.fetch()
    total = sum(map(any, needs.values()))
    bar = tqdm(
        None, "Captioning", total, unit="photo", mininterval=1, smoothing=0, disable=total < 2
    )
    with bar, sparing_the_script():
        for part in ({path: needs.pop(path) for path in file.first()}, needs):
            for batch in drafter.work_through(part, run, where):
                for path, done in batch.items():
                    if done.problem:
                        skipped[str(path)] = done.problem
                        with tqdm.external_write_mode():
                            log.warning(f"Skipped {path}: {done.problem}")
                file.add({path: done.found for path, done in batch.items() if path in file.due})
                bar.update(sum(any(part[path]) for path in batch))
    return skipped


def _warn_of_rows(file: CaptionFile) -> None:
    for paths, what in (
        (file.corrected, "were replaced, but a person may have corrected their rows"),
        (file.doubtful, "are newer than their captions, and may have been replaced"),
    ):
        if paths:
            log.warning(
                f"These photographs {what}: {name_items([*map(str, paths)], _NAMED)}. The rows "
                "stay. Edit one that is wrong, or delete it to have it made again."
            )
    if file.disputed:
        log.warning(
            "The sheet differs from cells that a person may have written, and those stay: "
            f"{name_items(file.disputed, _NAMED)}. Clear a cell to take the sheet's."
        )


def each_outcome(
    captioner: Captioner,
    paths: Sequence[Path],
    steering: Steering,
    figures: MapFolder | None,
    *,
    progress: bool = True,
) -> Iterator[tuple[int, Captioned | BadRecord]]:
    """`Backend.outcomes` along one trace, with progress, warnings and figures."""
    quiet = not progress or len(paths) < 2
    with tqdm(
        desc="Captioning", total=len(paths), unit="photo", mininterval=1, smoothing=0, disable=quiet
    ) as bar:
        for place, found in captioner.backend.outcomes(paths, [steering] * len(paths)):
            if isinstance(found, BadRecord):
                with tqdm.external_write_mode():
                    log.warning(f"Skipped {paths[place]}: {found}")
            elif figures:
                figures.add(paths[place], found)
            yield place, found
            bar.update()
