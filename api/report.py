"""Figures of a store's narratives, with their photographs found for them."""

from __future__ import annotations

import filecmp
import logging
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.images import find_images, load_image, without_converted
from tracecap.pipeline.upkeep.inspection import Inspection, inspect
from tracecap.store.image_ids import image_id
from tracecap.store.reader import Store

if TYPE_CHECKING:  # these import torch, which `inspect` does without
    from tracecap.evaluation.results import Result
    from tracecap.evaluation.splits import Split

log = logging.getLogger(__name__)


def write_report(path: Path, split: Split, result: Result) -> None:
    from tracecap.figures.report import write_page

    store, run, photograph_of = split.store, split.run, _photographs(split.store)

    def find(image: str, annotator: int) -> tuple[Image.Image | None, Inspection]:
        found = inspect(store, image, annotator, split.tau_ms / 1000, run.record.features.name)
        return photograph_of(found), found

    write_page(path, run, result, find)


def write_inspection(path: Path, store: Store, found: Inspection) -> None:
    from tracecap.figures.narrative import draw_inspection

    draw_inspection(path, _photographs(store)(found), found)


def photographs_by_id(folders: Iterable[Path]) -> dict[str, Path]:
    """An id that two different pictures have is left out, as either could be the wrong one."""
    found: dict[str, Path] = {}
    unclear = set()
    for folder in dict.fromkeys(folders):
        try:
            for path in without_converted(find_images([folder])):
                first = found.setdefault(image := image_id(path.name), path)
                if first != path and not filecmp.cmp(first, path):
                    log.warning(f"{first} and {path} are both image {image}, so neither is shown.")
                    unclear.add(image)
        except (TracecapError, OSError):
            log.warning(f"The store's photographs can no longer be found in {folder}.")
    return {image: path for image, path in found.items() if image not in unclear}


def _photographs(store: Store) -> Callable[[Inspection], Image.Image | None]:
    """A figure is still worth drawing without its photograph, so none is an error."""
    folders = [Path(each) for sets in store.manifest.features for each in sets.folders]
    by_id = cache(lambda: photographs_by_id(folders))

    def photograph_of(found: Inspection) -> Image.Image | None:
        path = found.photograph
        if path is None or not path.is_file():
            path = by_id().get(found.row["image_id"])
        try:
            return load_image(path) if path else None
        except BadRecord as problem:
            log.warning(f"{path} is not drawn: {problem}")
            return None

    return photograph_of
