"""Captioning a whole collection of photographs, in bounded memory and past the bad ones."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tracecap.api.backends.backend import Captioned, Steering
from tracecap.api.captioner import Captioner
from tracecap.api.inputs import BoxesLike, PathLike, Paths, TraceLike, path_of, paths_of
from tracecap.api.maps import MapFolder, without_maps
from tracecap.collection.caption_file import open_captions
from tracecap.errors import BadRecord, TracecapError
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
    """
    steering = captioner.steering(trace, tau, boxes)
    photographs, run = find_photographs(paths_of(images)), fingerprint(captioner, steering)
    figures = None if maps is None else MapFolder(path_of(maps), captioner, run)
    with open_captions(path_of(output), run) as file:
        unlisted = file.unlisted(photographs)
        undrawn = {path for path in photographs if figures and path not in figures}
        pending = sorted(unlisted | undrawn)
        captioned, skipped = 0, {}
        for place, found in each_outcome(captioner, pending, steering, figures):
            if isinstance(found, BadRecord):
                skipped[str(pending[place])] = str(found)
            elif pending[place] in unlisted:
                file.add(pending[place], found.caption.text, captioner.labels(found.caption))
                captioned += 1
    return {"captioned": captioned, "kept": len(photographs) - len(unlisted), "skipped": skipped}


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
