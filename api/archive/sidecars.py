"""Exporting a catalogue as files beside its photographs."""

import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tracecap.api.requests import request_of
from tracecap.api.scripts import sparing_the_script
from tracecap.collection.catalogue import Catalogue
from tracecap.collection.sidecars.changes import Outcome
from tracecap.collection.sidecars.exporting import Job, export_each
from tracecap.collection.sidecars.naming import Target, targets_of
from tracecap.collection.sidecars.txt import TxtFormat
from tracecap.collection.sidecars.xmp import XmpFormat
from tracecap.errors import BadRecord, TracecapError, nearest
from tracecap.files.patterns import typed_path
from tracecap.pipeline.execution.spreading import spread
from tracecap.pipeline.execution.workers import Workers

_USUAL_NAMING = {"xmp": "full", "txt": "short"}
_PER_JOB = 100

log = logging.getLogger(__name__)


def export_catalogue(
    catalogue: str | os.PathLike[str],
    *,
    format: str = "xmp",
    naming: str | None = None,
    tag_lists: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> dict[str, Any]:
    """Write each row into a sidecar of its photograph: "xmp" for photo managers, or "txt".

    `naming` is "full" (photo.jpg.xmp) or "short" (photo.xmp). `tag_lists` adds the keywords to
    darktable's and digiKam's own lists too. What a person wrote stays, unless `overwrite` is set.

    Returns how many sidecars were `created`, `updated` and `unchanged`; by sidecar its `changes`,
    those not made since a person's work was `kept`, and the raw files that it is `shared` with;
    and why each of the `skipped` rows was.
    """
    workers = 0 if workers is None and not cluster else workers  # they are slow to start
    given = locals()
    where = request_of(Workers, {each.name: given[each.name] for each in fields(Workers)})
    _check("format", format, _USUAL_NAMING)
    _check("naming", naming := naming or _USUAL_NAMING[format], ("full", "short"))
    path, report, targets = typed_path(catalogue), _Report(), []
    entries = tqdm(Catalogue(path).entries(), "Checking", unit="photo", mininterval=1, delay=3)
    for entry, found in targets_of(entries, f".{format}", short=naming == "short"):
        if isinstance(found, BadRecord):
            report.skip(entry.image, found)
        else:
            targets.append(found)
    writer = XmpFormat(tag_lists) if format == "xmp" else TxtFormat.beside(path)
    shares = [targets[at : at + _PER_JOB] for at in range(0, len(targets), _PER_JOB)]
    jobs = [Job(share, writer.only(share), overwrite, dry_run) for share in shares]
    bar = tqdm(desc="Exporting", total=len(targets), unit="photo", mininterval=1, disable=not jobs)
    with bar, sparing_the_script():
        for job, outcomes in spread(export_each, jobs, where, for_model=False):
            for target, outcome in zip(job.targets, outcomes, strict=True):
                report.add(target, outcome)
            bar.update(len(outcomes))
    return report.to_json()


def _check(name: str, value: str, valid: Collection[str]) -> None:
    if value not in valid:
        raise TracecapError(f"{name} cannot be '{value}'. {nearest(str(value), valid)}")


class _Report:
    def __init__(self) -> None:
        self._counts = dict.fromkeys(("created", "updated", "unchanged"), 0)
        self._named: dict[str, dict[str, Any]] = {
            key: {} for key in ("changes", "kept", "shared", "skipped")
        }

    def add(self, target: Target, outcome: Outcome | BadRecord) -> None:
        if isinstance(outcome, BadRecord):
            self.skip(target.entry.image, outcome)
            return
        if outcome.changes:
            self._counts["updated" if outcome.existed else "created"] += 1
        else:
            self._counts["unchanged"] += 1
        name = str(Path(target.entry.image).with_name(target.sidecar.name))
        for key, found in (
            ("changes", outcome.changes),
            ("kept", outcome.kept),
            ("shared", target.raws),
        ):
            if found:
                self._named[key][name] = [*found]

    def skip(self, image: str, why: BadRecord) -> None:
        self._named["skipped"][image] = str(why)
        with tqdm.external_write_mode():
            log.warning(f"Skipped {image}: {why}")

    def to_json(self) -> dict[str, Any]:
        """In one order, however the workers finished."""
        return self._counts | {key: dict(sorted(each.items())) for key, each in self._named.items()}
