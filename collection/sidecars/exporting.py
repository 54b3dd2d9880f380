"""A worker's share of an export."""

from dataclasses import dataclass

from tracecap.collection.sidecars.changes import Outcome
from tracecap.collection.sidecars.naming import Target
from tracecap.collection.sidecars.sidecar import Sidecar
from tracecap.collection.sidecars.txt import TxtFormat
from tracecap.collection.sidecars.xmp import XmpFormat
from tracecap.errors import BadRecord
from tracecap.pipeline.readers.images import open_image


@dataclass(frozen=True)
class Job:
    targets: list[Target]
    format: XmpFormat | TxtFormat
    overwrite: bool
    dry_run: bool


def export_each(job: Job) -> list[Outcome | BadRecord]:
    """A full disk ends the work. Any other failure is that of one photograph."""
    outcomes: list[Outcome | BadRecord] = []
    for target in job.targets:
        try:
            with open_image(target.entry.path):
                pass
            outcomes.append(_export(target, job))
        except BadRecord as error:
            outcomes.append(error)
    return outcomes


def _export(target: Target, job: Job) -> Outcome:
    try:
        sidecar = Sidecar(target.sidecar, target.entry.path)
        outcome, data = job.format.merge(target, sidecar, job.overwrite)
        if outcome.changes:
            sidecar.check_writable()
            if not job.dry_run:
                job.format.write(sidecar, data)
        return outcome
    except BadRecord as error:
        raise BadRecord(error.reason, f"{target.sidecar.name}: {error.detail}") from None
    except OSError as error:
        raise BadRecord("unusable sidecar", f"{target.sidecar.name}: {error.strerror}.") from None
