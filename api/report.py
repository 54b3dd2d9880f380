"""An evaluation's page, with the store's photographs found for it."""

from __future__ import annotations

import filecmp
import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.images import find_images, load_image
from tracecap.pipeline.upkeep.inspection import Inspection, inspect
from tracecap.store.image_ids import image_id
from tracecap.store.reader import Store

if TYPE_CHECKING:  # these import torch, which `inspect` does without
    from tracecap.evaluation.results import Result
    from tracecap.evaluation.splits import Split

log = logging.getLogger(__name__)


def write_report(path: Path, split: Split, result: Result) -> None:
    from tracecap.figures.report import Scene, write_page

    store, run, album = split.store, split.run, Album(split.store)

    def scene_of(image: str, annotator: int) -> Scene | None:
        found = inspect(store, image, annotator, split.tau_ms / 1000, run.record.features.name)
        points = np.column_stack([found.row["x"], found.row["y"]])
        given = points if run.record.config.model.trace else points[:0]
        return Scene(photograph, given) if (photograph := album.photograph(found)) else None

    write_page(path, run, result, scene_of)


def photographs_by_id(folders: Iterable[Path]) -> dict[str, Path]:
    """An id that two different pictures have is left out, as either could be the wrong one."""
    found: dict[str, Path] = {}
    unclear = set()
    for folder in dict.fromkeys(folders):
        try:
            for path in find_images([folder]):
                first = found.setdefault(image := image_id(path.name), path)
                if first != path and not filecmp.cmp(first, path):
                    log.warning(f"{first} and {path} are both image {image}, so neither is shown.")
                    unclear.add(image)
        except (TracecapError, OSError):
            log.warning(f"The store's photographs can no longer be found in {folder}.")
    return {image: path for image, path in found.items() if image not in unclear}


class Album:
    """A store's photographs. A picture is still worth drawing without one, so none is an error."""

    def __init__(self, store: Store) -> None:
        self._folders = [Path(each) for sets in store.manifest.features for each in sets.folders]

    def photograph(self, found: Inspection) -> Image.Image | None:
        path = found.photograph
        if path is None or not path.is_file():
            path = self._by_id.get(found.row["image_id"])
        try:
            return load_image(path) if path else None
        except BadRecord as problem:
            log.warning(f"{path} is not drawn: {problem}")
            return None

    @cached_property
    def _by_id(self) -> dict[str, Path]:
        return photographs_by_id(self._folders)
