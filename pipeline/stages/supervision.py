"""`build-supervision`: which stage reads which, and so what a change rebuilds.

narratives ─┬─ alignment ─┬─ targets (with the features' boxes)
            │             └─ windows (with sentences and τ)
            └─ sentences ─┬─ catalog ─── vocabulary
                          └─ Grad-CAM targets (with a classifier, or a head fitted here)

With `--source locate`, alignment, targets and windows read `traces`: the narratives, joined with
what was `located` in the photographs.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError
from tracecap.pipeline.execution.runner import Runner
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.requests import SupervisionRequest
from tracecap.pipeline.stages import alignment, gradcam, head, targets, windows
from tracecap.pipeline.stages.listing import (
    listing_tasks,
    record_outputs,
    report_narratives,
    stage_task,
)
from tracecap.pipeline.stages.locating.planning import Locating, forecast_tasks, forget_predictions
from tracecap.pipeline.stages.sources import Reading, begin_reading, plan_reading
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store, no_classifier
from tracecap.store.shards import read_receipt
from tracecap.store.tables import read_table
from tracecap.store.tau import milliseconds
from tracecap.store.writer import Draft, editing, peek

log = logging.getLogger(__name__)


def build_supervision(request: SupervisionRequest) -> None:
    tau_ms = milliseconds(request.tau)
    with (
        editing(request.store) as draft,
        Runner(draft, request, for_detector=_locates(draft, request)) as runner,
    ):
        features, reading = _features(draft, request), begin_reading(draft, request)
        receipts = runner.run(reading.tasks, "Reading narratives")
        source = _source(draft, request, reading, features)
        params: dict[str, dict[str, Any]] = {"windows": {"tau_ms": tau_ms}}
        traced, locating = reading.tasks, None
        if features and _locates(draft, request):
            locating = Locating(draft, request, reading, features)
            traced, params["traces"] = locating.run(runner), locating.params
        later = _later_tasks(draft, reading, traced, tau_ms, features, source)
        receipts |= runner.run(later, "Building supervision")

        # A new τ alone does not have to accept again the bad records that were accepted before.
        accepted = not request.annotations and draft.manifest.sources == reading.sources
        images, name = None, features.name if features else ""
        if features:
            images = read_table(draft.root / features.index.file, "image_id")[0].to_pylist()
            params["head"] = {"features": features.name}
            params["targets"] = {"source": source, "features": features.name}
            earlier = draft.manifest.find("targets", features=features.name)
            accepted &= earlier is not None and not draft.manifest.is_stale(earlier)
        if not locating:
            forget_predictions(draft.manifest)
        by_stage = record_outputs(draft, reading, later, receipts, params)
        if locating:
            locating.record(traced)
        lacking = "image without features", f"image {{}} is not among the features {name}"
        max_bad = 1 if accepted else request.max_bad
        report_narratives(draft, "build-supervision", by_stage, max_bad, images, lacking)
        log.info(runner.summary(draft.publish()))
    _summarise(draft, request.tau, features, source)


def plan_supervision(request: SupervisionRequest, boxes_pending: bool) -> list[Task]:
    """Every task that `build_supervision` needs, done or not. It leaves the store untouched.

    With `boxes_pending`, features are about to change, so any shard of targets may have to.
    """
    draft = peek(request.store)
    reading = plan_reading(draft, request)
    features = None if boxes_pending else _features(draft, request)
    source = _source(draft, request, reading, features)
    traced, located = reading.tasks, []
    if features and _locates(draft, request):
        locating = Locating(draft, request, reading, features)
        traced, located = locating.joining_tasks(), locating.tasks
    unread = not all(read_receipt(draft.root, task.file) for task in reading.tasks)
    if _locates(draft, request) and (boxes_pending or unread):
        located = forecast_tasks(reading)
    later = located + _later_tasks(
        draft, reading, traced, milliseconds(request.tau), features, source
    )
    if boxes_pending:
        why = "their images' features may be new (an upper bound)"
        later += [stage_task(targets, [t], size=0.3 * t.size, why=why) for t in reading.tasks]
    return reading.tasks + later


def _locates(draft: Draft, request: SupervisionRequest) -> bool:
    return request.source == "locate" if request.source else bool(draft.manifest.find("located"))


def _features(draft: Draft, request: SupervisionRequest) -> FeatureSet | None:
    if request.source == "locate" and not draft.manifest.features:
        raise TracecapError(
            f"{draft.root} has no photographs to locate things in. Run `tracecap extract-features` "
            "first, or `import-features` with --images."
        )
    if request.source == "gradcam" and not (
        draft.manifest.classifiers or any(each.base for each in draft.manifest.features)
    ):
        raise no_classifier(draft.root)
    if not draft.manifest.features and request.features is None and request.source != "gradcam":
        return None
    store = Store(draft.root)
    features = store.features(request.features)
    if request.source == "gradcam" and not _give_maps(draft, features):
        raise TracecapError(
            f"The features {features.name} are not from a classifier's CNN, so they give no "
            "Grad-CAM maps. Run `tracecap extract-features --detector grid` first, or `vlm`."
        )
    for shard in (features.index, *features.shards):
        store.checked(shard)
    return features


def _give_maps(draft: Draft, features: FeatureSet) -> bool:
    return bool(features.base or draft.manifest.classifier_of(features.name))


def _source(
    draft: Draft, request: SupervisionRequest, reading: Reading, features: FeatureSet | None
) -> str:
    if _locates(draft, request):
        return "trace"
    if request.source or not (features and _give_maps(draft, features)):
        return request.source or "trace"
    last = draft.manifest.find("targets", features=features.name)
    if last and last.params["source"] == "gradcam" and not request.annotations:
        return "gradcam"  # or a new τ would build other targets, and new images leave these stale
    receipts = (read_receipt(draft.root, task.file) for task in reading.tasks)
    traced = any(receipt and "with a trace" in receipt.tally.counts for receipt in receipts)
    return "trace" if traced else "gradcam"


def _later_tasks(
    draft: Draft,
    reading: Reading,
    traced: list[Task],
    tau_ms: int,
    features: FeatureSet | None,
    source: str,
) -> list[Task]:
    """`traced` are the tasks of `reading`, or those that add predicted traces to theirs."""
    tasks, listing, fitted = [], listing_tasks(reading), []
    if features and features.base and source == "gradcam":
        fitted = [_head(draft.root, features, [listing[0], *reading.sentences])]
    targets_task = _targets(draft.root, features, source, fitted) if features else None
    for given, read, split in zip(reading.tasks, traced, reading.sentences, strict=True):
        tasks += [read] if read is not given else []
        aligned = stage_task(alignment, [read], size=0.02 * read.size)
        tasks.append(aligned)
        size = 0.08 * read.size * 400 / tau_ms
        why = f"τ = {tau_ms / 1000:g} is new, or the narratives have changed"
        windowed = stage_task(
            windows, [read, aligned, split], tau_ms, size=size, why=why, tau_ms=tau_ms
        )
        tasks.append(replace(windowed, seconds=(read.size + size) / windows.BYTES_A_SECOND))
        if targets_task:
            tasks.append(targets_task(given, read, aligned, split))
    # A task comes after those that it reads.
    return [*reading.sentences, *listing, *fitted, *tasks]


def _head(root: Path, features: FeatureSet, after: list[Task]) -> Task:
    files, words = tuple(task.file for task in after), Lexicon.coco().text
    file = shard_name("head", head.VERSION, files, features.content, words, suffix=".safetensors")
    given = {"root": root, "index": root / features.index.file, "width": features.width}
    why = "the photographs or the captions are new or have changed"
    return Task("head", file, head.build, files, given, why, 4 * 80 * features.width)


def _targets(
    root: Path, features: FeatureSet, source: str, fitted: list[Task]
) -> Callable[[Task, Task, Task, Task], Task]:
    """What makes a piece's task of targets, from its narratives, traces and so on."""
    index = root / features.index.file
    # Every grid has the same boxes, so there it is the photograph that tells one from another.
    table = read_table(index, "image_id", "boxes_digest" if source == "trace" else "source_digest")
    digests = dict(zip(table[0].to_pylist(), table[1].to_pylist(), strict=True))

    def task_of(read: Task, traced: Task, aligned: Task, split: Task) -> Task:
        # Targets depend on their own images only, so adding images rebuilds few.
        used = None  # in a dry run, before the narratives exist
        if read_receipt(root, read.file):
            used = [*map(digests.get, read_table(root / read.file, "image_id")[0].to_pylist())]
        task = partial(stage_task, size=0.3 * read.size, root=root, index=index)
        if source == "trace":
            why = "the boxes or the narratives are new or have changed"
            return task(targets, [traced, aligned], used, why=why)
        why = "the classifier, the photographs or the captions are new or have changed"
        if fitted:
            return replace(task(gradcam, [read, split, *fitted], used, why=why), stage="targets")
        shard = (store := Store(root)).classifier(features.name).shard
        key, path = (shard.checksum, used), store.checked(shard)
        return replace(task(gradcam, [read, split], key, why=why, classifier=path), stage="targets")

    return task_of


def _summarise(draft: Draft, tau: float, features: FeatureSet | None, source: str) -> None:
    counts = {output.stage: output.counts for output in draft.manifest.outputs}
    splits = ", ".join(f"{split} {count:,}" for split, count in counts["catalog"].items())
    untraced = counts.get("traces", counts["narratives"]).get("without a trace", 0)
    log.info(f"Narratives: {splits}; {untraced:,} without a trace. τ = {tau:g} s.")
    if "traces" in counts:
        log.info(f"Predicted traces: {counts['traces'].get('predicted', 0):,}.")
    if source == "gradcam":
        found, mentions = (counts["targets"].get(n, 0) for n in ("mentions with a map", "mentions"))
        log.info(f"Grad-CAM maps for {found:,} of the {mentions:,} mentions of a class.")
    if features is None:
        log.warning(
            "The store has no features yet, so it has no attention targets. "
            "Run this command again after `extract-features` or `import-features`."
        )
