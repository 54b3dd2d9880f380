"""Captioning a whole collection of photographs, in bounded memory and past the bad ones."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tracecap.api.archive.maps import MapFolder, without_maps
from tracecap.api.backends.backend import Captioned, Steering
from tracecap.api.captioner import Captioner
from tracecap.api.inputs import BoxesLike, PathLike, Paths, TraceLike, paths_of
from tracecap.collection.caption_file import CaptionFile, open_captions
from tracecap.errors import BadRecord, TracecapError, name_items
from tracecap.files.patterns import typed_path
from tracecap.pipeline.readers.images import find_images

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
) -> dict[str, Any]:
    """Caption every photograph in folders or files, into a .csv or .jsonl. The same call resumes.

    `maps` is a folder for figures of each noun's attention and Grad-CAM. Returns how many
    photographs were `captioned` now and `kept` from before, and why each of the `skipped` was.
    If any was replaced but keeps a row that a person corrected, `outdated` lists those.
    """
    steering = captioner.steering(trace, tau, boxes)
    photographs, run = find_photographs(paths_of(images)), fingerprint(captioner, steering)
    figures = None if maps is None else MapFolder(typed_path(maps), captioner, run)
    captioned, skipped = 0, {}
    with open_captions(typed_path(output), run) as file:
        file.review(tqdm(photographs, "Checking", unit="photo", mininterval=1, delay=3))
        _warn_of_replaced(file)
        undrawn = {p for p, at in file.replaced_at.items() if figures and not figures.has(p, at)}
        for paths in (first := file.first(), sorted({*file.due, *undrawn} - {*first})):
            for place, found in each_outcome(captioner, paths, steering, figures):
                if isinstance(found, BadRecord):
                    skipped[str(paths[place])] = str(found)
                elif paths[place] in file.due:
                    file.add(paths[place], found.caption.text, captioner.labels(found.caption))
                    captioned += 1
    done = {"captioned": captioned, "kept": len(photographs) - len(file.due), "skipped": skipped}
    return done | ({"outdated": [*map(str, file.corrected)]} if file.corrected else {})


def _warn_of_replaced(file: CaptionFile) -> None:
    for paths, what in (
        (file.corrected, "were replaced, but a person may have corrected their rows"),
        (file.doubtful, "are newer than their captions, and may have been replaced"),
    ):
        if paths:
            log.warning(
                f"These photographs {what}: {name_items([*map(str, paths)], 100)}. The rows "
                "stay. Edit one that is wrong, or delete it to have it made again."
            )


def fingerprint(captioner: Captioner, steering: Steering) -> str:
    """Of all that decides a photograph's row. It begins with letters, for spreadsheets."""
    return f"run-{captioner.backend.fingerprint(steering)[:12]}"


def find_photographs(paths: Sequence[Path]) -> list[Path]:
    """Files as they are, and the photographs in folders. Sorted, and each once."""
    if not (found := without_maps(find_images(paths))):
        raise TracecapError(f"{paths[0]} holds only figures that --maps drew.")
    return found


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
