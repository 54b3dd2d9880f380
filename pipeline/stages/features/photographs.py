"""The photographs that a feature set should hold, each with a fingerprint of its contents."""

import logging
import os
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tqdm.contrib.concurrent import thread_map

from tracecap.errors import BadRecord
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.images import (
    find_images,
    images_left_in,
    load_image,
    namesakes,
    without_converted,
)
from tracecap.pipeline.stages.features.index import Index
from tracecap.store.image_ids import image_id
from tracecap.store.manifest import FeatureSet
from tracecap.store.shards import Skip

Batches = Sequence[Sequence[Path]]
"""Groups of folders, as `gather` takes them."""

in_threads = partial(thread_map, max_workers=8, delay=2, unit=" images")

log = logging.getLogger(__name__)


class Photograph(NamedTuple):
    image_id: str
    digest: str
    path: Path


def gather(
    batches: Batches,
    known: Index,
    fingerprints: Fingerprints,
    report: Report,
    features: FeatureSet | None = None,
) -> dict[str, Photograph]:
    """The photographs that the set has already, and those in batches of folders, by id.

    None enters while another of its id is in a batch, or in a folder that `features` came from.
    """
    found: dict[str, Photograph] = {}
    seen: list[Path] = []
    for folders in batches:
        seen += (paths := [path.absolute() for path in without_converted(find_images(folders))])
        found |= _by_id(paths, fingerprints, report)
    # Features outlive their photographs, which may be on a disk that is not there now.
    kept = {i: Photograph(i, row["source_digest"], Path(row["source"])) for i, row in known.items()}
    new = {i for i, each in found.items() if i not in kept or kept[i].digest != each.digest}
    if new and features:
        searched = {str(folder.absolute()) for folders in batches for folder in folders}
        seen += images_left_in(each for each in features.folders if each not in searched)
    _check_namesakes(seen, found, new, fingerprints)
    elsewhere = [each.path for i, each in kept.items() if i not in found and each.path.is_file()]
    return kept | _by_id(elsewhere, fingerprints, report) | found


def recorded_folders(
    features: FeatureSet | None, known: Index, fingerprints: Fingerprints
) -> list[list[Path]]:
    """Those of a set's folders that still hold its photographs, as batches."""

    def is_known(path: Path) -> bool:
        digest = known.get(image_id(path.name), {}).get("source_digest")
        return digest is not None and digest == fingerprints.digest_if_readable(path)

    # A store that was copied into another project finds that project's folder beside it. The
    # sign of that is a photograph which came from none of the folders as they now are.
    batches, folders = [], features.folders if features else []
    tops = tuple(f"{folder}/" for folder in folders)
    sources = [f"{row['source']}/" for row in known.values()]
    strays = any(not source.startswith(tops) for source in sources)
    for folder in folders:
        if not (paths := images_left_in([folder])):
            continue
        unmoved = any(source.startswith(f"{folder}/") for source in sources)
        if not strays or unmoved or any(map(is_known, paths)):
            batches.append([Path(folder)])
        else:
            log.warning(f"{folder} has none of the store's photographs. To read it, give --images.")
    return batches


def _check_namesakes(
    paths: list[Path], chosen: dict[str, Photograph], new: set[str], fingerprints: Fingerprints
) -> None:
    """A damaged photograph can be replaced, and one that is in the set keeps its place."""
    hidden, digest = [], fingerprints.digest_if_readable
    for path in paths:
        each = chosen.get(image_id(path.name))
        if each and path != each.path and digest(path) not in (each.digest, None):
            if each.image_id not in new:
                hidden.append(f"{path}, which has the id of {each.path}")
            elif not fault_in(path):
                raise namesakes(path, each.path)
    if hidden:
        log.warning(f"{len(hidden):,} photographs are passed over, such as {hidden[0]}. Rename it.")


def _by_id(paths: list[Path], fingerprints: Fingerprints, report: Report) -> dict[str, Photograph]:
    def fingerprint(path: Path) -> Photograph | Skip:
        if (shown := os.fsencode(path).decode(errors="backslashreplace")) != str(path):
            return Skip("name not in UTF-8", "it cannot be matched to a caption. Rename it.", shown)
        try:
            return Photograph(image_id(path.name), fingerprints.digest(path), path)
        except OSError as error:
            return Skip("unreadable image", str(error.strerror), str(path))

    present: dict[str, Photograph] = {}
    for result in in_threads(fingerprint, paths, desc="Looking for changes"):
        if isinstance(result, Skip):
            report.add(result)
        elif (first := present.setdefault(result.image_id, result)).digest != result.digest:
            raise namesakes(first.path, result.path)
    return present


def worth_trying(
    wanted: dict[str, Photograph], held: Container[object], failed: Container[str], report: Report
) -> list[Photograph]:
    """Those whose id and digest are not `held`, in order of id.

    An image that failed is opened here first, so that a rerun starts no detector in vain.
    """
    todo = []
    for each in sorted(each for each in wanted.values() if each[:2] not in held):
        if bad := (str(each.path) in failed or not each.path.is_file()) and fault_in(each.path):
            report.add(Skip(bad.reason, bad.detail, str(each.path)))
        else:
            todo.append(each)
    return todo


def fault_in(path: Path) -> BadRecord | None:
    try:
        load_image(path)
    except BadRecord as bad:
        return bad
    return None
