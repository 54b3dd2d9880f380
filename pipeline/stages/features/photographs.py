"""The photographs that a feature set should hold, each with a fingerprint of its contents."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.images import find_images, load_image
from tracecap.pipeline.stages.features.index import Index
from tracecap.store.image_ids import image_id
from tracecap.store.manifest import FeatureSet
from tracecap.store.shards import Skip

Batches = Sequence[Sequence[Path]]
"""Groups of folders, as `gather` takes them."""


class Photograph(NamedTuple):
    image_id: str
    digest: str
    path: Path


def gather(
    batches: Batches, known: Index, fingerprints: Fingerprints, report: Report
) -> dict[str, Photograph]:
    """The photographs that the set has already, and those in batches of folders, by id.

    Within a batch, an id belongs to one photograph. A later batch replaces what came before.
    """
    found: dict[str, Photograph] = {}
    for folders in batches:
        found |= _by_id([path.absolute() for path in find_images(folders)], fingerprints, report)
    # Features outlive their photographs, which may be on a disk that is not there now.
    kept = {i: Photograph(i, row["source_digest"], Path(row["source"])) for i, row in known.items()}
    elsewhere = [each.path for i, each in kept.items() if i not in found and each.path.is_file()]
    return kept | _by_id(elsewhere, fingerprints, report) | found


def recorded_folders(features: FeatureSet | None) -> list[list[Path]]:
    """Those of a set's folders that still hold photographs, as batches."""
    batches = []
    for folder in map(Path, features.folders if features else []):
        with suppress(TracecapError):
            find_images([folder])
            batches.append([folder])
    return batches


def _by_id(paths: list[Path], fingerprints: Fingerprints, report: Report) -> dict[str, Photograph]:
    def fingerprint(path: Path) -> Photograph | Skip:
        if (shown := os.fsencode(path).decode(errors="backslashreplace")) != str(path):
            return Skip("name not in UTF-8", "it cannot be matched to a caption. Rename it.", shown)
        try:
            return Photograph(image_id(path.name), fingerprints.digest(path), path)
        except OSError as error:
            return Skip("unreadable image", str(error.strerror), str(path))

    present: dict[str, Photograph] = {}
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(fingerprint, paths)
        for result in tqdm(results, "Looking for changes", len(paths), delay=2, unit=" images"):
            if isinstance(result, Skip):
                report.add(result)
            else:
                _claim(present, result)
    return present


def worth_trying(photograph: Photograph, failed_before: bool, report: Report) -> bool:
    """An image that failed is opened here first, so that a rerun starts no detector in vain."""
    try:
        if failed_before or not photograph.path.is_file():
            load_image(photograph.path)
    except BadRecord as bad:
        report.add(Skip(bad.reason, bad.detail, str(photograph.path)))
        return False
    return True


def _claim(present: dict[str, Photograph], photograph: Photograph) -> None:
    first = present.setdefault(photograph.image_id, photograph)
    if first.digest != photograph.digest:
        raise TracecapError(
            f"Two different files claim the image id {photograph.image_id}: {first.path} and "
            f"{photograph.path}. An id is a file's name without its extension: rename one."
        )
