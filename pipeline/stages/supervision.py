"""`build-supervision`: which stage reads which, and so what a change rebuilds.

narratives ─┬─ alignment ─┬─ targets (with the features' boxes)
            │             └─ windows (with sentences and τ)
            └─ sentences ─┬─ catalog ─── vocabulary
                          └─ Grad-CAM targets (with grid features and their classifier)
"""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracecap.errors import TracecapError
from tracecap.pipeline.execution.runner import Runner
from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.requests import SupervisionRequest
from tracecap.pipeline.stages import alignment, gradcam, targets, windows
from tracecap.pipeline.stages.listing import (
    ByStage,
    listing_tasks,
    record_outputs,
    report_narratives,
    stage_task,
)
from tracecap.pipeline.stages.sources import Reading, plan_reading
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store, no_classifier
from tracecap.store.shards import Skip, read_receipt
from tracecap.store.tables import read_table
from tracecap.store.tau import milliseconds
from tracecap.store.writer import SCRATCH, Draft, editing, peek

log = logging.getLogger(__name__)


def build_supervision(request: SupervisionRequest) -> None:
    tau_ms = milliseconds(request.tau)
    with editing(request.store) as draft, Runner(draft, request.where) as runner:
        features, fingerprints = _features(draft, request), Fingerprints(draft.root)
        reading = plan_reading(draft, request, fingerprints, draft.root / SCRATCH)
        fingerprints.save()
        reading.announce()
        receipts = runner.run(reading.tasks, "Reading narratives")
        source = _source(draft, request, reading, features)
        later = _later_tasks(draft, reading, tau_ms, features, source)
        receipts |= runner.run(later, "Building supervision")

        # A new τ alone does not have to accept again the bad records that were accepted before.
        accepted = not request.annotations and draft.manifest.sources == reading.sources
        params: dict[str, dict[str, Any]] = {"windows": {"tau_ms": tau_ms}}
        if features:
            params["targets"] = {"source": source, "features": features.name}
            earlier = draft.manifest.find("targets", features=features.name)
            accepted &= earlier is not None and not draft.manifest.is_stale(earlier)
        by_stage = record_outputs(draft, reading, later, receipts, params)
        _report(draft, by_stage, features, 1 if accepted else request.max_bad)
        log.info(runner.summary(draft.publish()))
    _summarise(draft, request.tau, features, source)


def plan_supervision(request: SupervisionRequest, boxes_pending: bool) -> list[Task]:
    """Every task that `build_supervision` needs, done or not. It leaves the store untouched.

    With `boxes_pending`, features are about to change, so any shard of targets may have to.
    """
    draft = peek(request.store)
    with tempfile.TemporaryDirectory() as scratch:
        fingerprints = Fingerprints(draft.root)
        reading = plan_reading(draft, request, fingerprints, Path(scratch))
    features = None if boxes_pending else _features(draft, request)
    source = _source(draft, request, reading, features)
    later = _later_tasks(draft, reading, milliseconds(request.tau), features, source)
    tasks = reading.tasks + later
    if boxes_pending:
        why = "their images' features may be new (an upper bound)"
        tasks += [
            stage_task(targets, [read], size=0.3 * read.size, why=why) for read in reading.tasks
        ]
    return tasks


def _features(draft: Draft, request: SupervisionRequest) -> FeatureSet | None:
    if request.source == "gradcam" and not draft.manifest.classifiers:
        raise no_classifier(draft.root)
    if not draft.manifest.features and request.features is None and request.source != "gradcam":
        return None
    store = Store(draft.root)
    features = store.features(request.features)
    if request.source == "gradcam" and not draft.manifest.classifier_of(features.name):
        raise TracecapError(
            f"The features {features.name} are not from a classifier's CNN, so they give no "
            "Grad-CAM maps. Run `tracecap extract-features --detector grid` first."
        )
    for shard in (features.index, *features.shards):
        store.checked(shard)
    return features


def _source(
    draft: Draft, request: SupervisionRequest, reading: Reading, features: FeatureSet | None
) -> str:
    if request.source or not (features and draft.manifest.classifier_of(features.name)):
        return request.source or "trace"
    last = draft.manifest.find("targets", features=features.name)
    if last and last.params["source"] == "gradcam" and not request.annotations:
        return "gradcam"  # or a new τ would build other targets, and new images leave these stale
    receipts = (read_receipt(draft.root, task.file) for task in reading.tasks)
    traced = any(receipt and "with a trace" in receipt.tally.counts for receipt in receipts)
    return "trace" if traced else "gradcam"


def _later_tasks(
    draft: Draft, reading: Reading, tau_ms: int, features: FeatureSet | None, source: str
) -> list[Task]:
    tasks, targets_task = [], _targets(draft, features, source) if features else None
    for read, split in zip(reading.tasks, reading.sentences, strict=True):
        aligned = stage_task(alignment, [read], size=0.02 * read.size)
        tasks += [aligned, split]
        size = 0.08 * read.size * 400 / tau_ms
        why = f"τ = {tau_ms / 1000:g} is new, or the narratives have changed"
        windowed = stage_task(
            windows, [read, aligned, split], tau_ms, size=size, why=why, tau_ms=tau_ms
        )
        tasks.append(replace(windowed, seconds=(read.size + size) / windows.BYTES_A_SECOND))
        if targets_task:
            tasks.append(targets_task(read, aligned, split))
    return [*tasks, *listing_tasks(reading)]


def _targets(draft: Draft, features: FeatureSet, source: str) -> Callable[[Task, Task, Task], Task]:
    """What makes a piece's task of targets, from its narratives, alignment and sentences."""
    root, index = draft.root, draft.root / features.index.file
    # Every grid has the same boxes, so there it is the photograph that tells one from another.
    table = read_table(index, "image_id", "boxes_digest" if source == "trace" else "source_digest")
    digests = dict(zip(table[0].to_pylist(), table[1].to_pylist(), strict=True))

    def of_traces(read: Task, aligned: Task, split: Task) -> Task:
        why, size = "the boxes or the narratives are new or have changed", 0.3 * read.size
        used = _images_used(root, read, digests)
        return stage_task(
            targets, [read, aligned], used, size=size, why=why, root=root, index=index
        )

    def of_classifier(read: Task, aligned: Task, split: Task) -> Task:
        store = Store(root)
        classifier = store.classifier(features.name).shard
        key = classifier.checksum, _images_used(root, read, digests)
        why = "the classifier, the photographs or the captions are new or have changed"
        places = {"root": root, "index": index, "classifier": store.checked(classifier)}
        task = stage_task(gradcam, [read, split], key, size=0.3 * read.size, why=why, **places)
        return replace(task, stage="targets")

    return of_traces if source == "trace" else of_classifier


def _images_used(root: Path, read: Task, digests: dict[str, str]) -> list[str | None] | None:
    """Targets depend on their own images only, so adding images rebuilds few."""
    if read_receipt(root, read.file) is None:
        return None  # a dry run, before the narratives exist
    return [digests.get(image) for image in read_table(root / read.file, "image_id")[0].to_pylist()]


def _report(draft: Draft, receipts: ByStage, features: FeatureSet | None, max_bad: float) -> None:
    images, name = None, features.name if features else ""
    if features:
        images = read_table(draft.root / features.index.file, "image_id")[0].to_pylist()

    def lacking(image: str) -> Skip:
        return Skip("image without features", f"image {image} is not among the features {name}")

    report_narratives(draft, "build-supervision", receipts, max_bad, images, lacking)


def _summarise(draft: Draft, tau: float, features: FeatureSet | None, source: str) -> None:
    counts = {output.stage: output.counts for output in draft.manifest.outputs}
    splits = ", ".join(f"{split} {count:,}" for split, count in counts["catalog"].items())
    untraced = counts["narratives"].get("without a trace", 0)
    log.info(f"Narratives: {splits}; {untraced:,} without a trace. τ = {tau:g} s.")
    if source == "gradcam":
        found, mentions = (counts["targets"].get(n, 0) for n in ("mentions with a map", "mentions"))
        log.info(f"Grad-CAM maps for {found:,} of the {mentions:,} mentions of a class.")
    if features is None:
        log.warning(
            "The store has no features yet, so it has no attention targets. "
            "Run this command again after `extract-features` or `import-features`."
        )
