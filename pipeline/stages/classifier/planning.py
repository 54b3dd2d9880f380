"""What `train-classifier` would do, for a dry run."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.extractors.grid import Grid, classifier_folder
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.requests import ClassifierRequest
from tracecap.pipeline.stages.classifier.job import Job, caption_tasks
from tracecap.pipeline.stages.features.extraction import plan_shards
from tracecap.pipeline.stages.sources import plan_reading
from tracecap.store.shards import fault_of
from tracecap.store.writer import peek


class Plan(NamedTuple):
    tasks: list[Task]
    why: str | None
    """Why a classifier would be trained, if one would."""
    size: int
    """Its bytes."""


def plan_classifier(request: ClassifierRequest) -> Plan:
    """It leaves the store untouched."""
    job, draft = Job.prepare(request), peek(request.store)
    with tempfile.TemporaryDirectory() as scratch:
        reading = plan_reading(draft, request, Fingerprints(draft.root), Path(scratch))
    alike = [c for c in draft.manifest.classifiers if c.training and c.training.job == job.identity]
    last, extractor, why = alike[-1] if alike else None, job.start, None
    if last is None:
        why = "there is none with these weights and settings"
        if not request.head_only:  # a changed CNN cannot use the features of the first weights
            extractor = extractor.fine_tuned("not yet")
    elif fault := fault_of(draft.root, last.shard):
        why = f"its file is {fault}"
    else:
        extractor = Grid.of(classifier_folder(draft, last))
    images = plan_shards(draft, job.folders(draft), extractor).tasks
    changed = images or reading.sources != draft.manifest.sources
    if last and not why and (changed or draft.manifest.is_outdated(last)):
        why = "its captions or photographs may have changed"
    tasks = [*reading.tasks, *caption_tasks(reading), *images]
    return Plan(tasks, why, job.start.checkpoint.stat().st_size)
