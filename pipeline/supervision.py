"""`build-supervision`: which stage reads which, and so what a change rebuilds.

narratives ─┬─ alignment ─┬─ targets (with the features' boxes)
            │             └─ windows (with sentences and τ)
            └─ sentences ─── catalog ─── vocabulary
"""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import pyarrow.compute as pc

from tracecap.errors import TracecapError
from tracecap.pipeline import alignment, catalog, sentences, targets, vocabulary, windows
from tracecap.pipeline.clusters import Workers
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.report import Report
from tracecap.pipeline.runner import Runner
from tracecap.pipeline.sources import Reading, plan_reading
from tracecap.pipeline.tasks import Task, shard_name
from tracecap.store.manifest import FeatureSet, Output
from tracecap.store.reader import Store
from tracecap.store.shards import Receipt, Skip, Tally, read_receipt, total
from tracecap.store.tables import read_table
from tracecap.store.tau import milliseconds
from tracecap.store.writer import SCRATCH, Draft, editing, peek

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SupervisionSettings:
    annotations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    tau: float = 0.4
    features: str | None = None
    max_bad: float = 0.05


def build_supervision(root: Path, settings: SupervisionSettings, workers: Workers) -> None:
    tau_ms = milliseconds(settings.tau)
    with editing(root) as draft, Runner(draft, workers) as runner:
        features, fingerprints = _features(draft, settings.features), Fingerprints(draft.root)
        reading = plan_reading(draft, settings.annotations, fingerprints, draft.root / SCRATCH)
        fingerprints.save()
        receipts = runner.run(reading.tasks, "Reading narratives")
        later = _later_tasks(draft.root, reading, tau_ms, features)
        receipts |= runner.run(later, "Building supervision")

        # A new τ alone does not have to accept again the bad records that were accepted before.
        accepted = not settings.annotations and draft.manifest.sources == reading.sources
        draft.manifest.sources, draft.manifest.globs = reading.sources, reading.globs
        params: dict[str, dict[str, Any]] = {"windows": {"tau_ms": tau_ms}}
        if features:
            params["targets"] = {"source": "trace", "features": features.name}
            earlier = draft.manifest.find("targets", **params["targets"])
            accepted &= earlier is not None and not draft.manifest.is_stale(earlier)
        by_stage: dict[str, list[Receipt]] = {}
        for task in (*reading.tasks, *later):
            by_stage.setdefault(task.stage, []).append(receipts[task.file])
        for stage, stage_receipts in by_stage.items():
            draft.manifest.put(_output(draft, stage, params.get(stage, {}), stage_receipts))
        _report(draft, by_stage, features, 1 if accepted else settings.max_bad)
        log.info(runner.summary(draft.publish()))
    _summarise(draft, settings.tau, features)


def plan_supervision(root: Path, settings: SupervisionSettings, boxes_pending: bool) -> list[Task]:
    """Every task that `build_supervision` needs, done or not. It leaves the store untouched.

    With `boxes_pending`, features are about to change, so any shard of targets may have to.
    """
    draft = peek(root)
    with tempfile.TemporaryDirectory() as scratch:
        fingerprints = Fingerprints(draft.root)
        reading = plan_reading(draft, settings.annotations, fingerprints, Path(scratch))
    features = None if boxes_pending else _features(draft, settings.features)
    tasks = reading.tasks + _later_tasks(draft.root, reading, milliseconds(settings.tau), features)
    if boxes_pending:
        why = "their images' features may be new (an upper bound)"
        tasks += [_task(targets, [read], size=0.3 * read.size, why=why) for read in reading.tasks]
    return tasks


def _features(draft: Draft, name: str | None) -> FeatureSet | None:
    if not draft.manifest.features and name is None:
        return None
    store = Store(draft.root)
    features = store.features(name)
    for shard in (features.index, *features.shards):
        store.checked(shard)
    return features


def _later_tasks(
    root: Path, reading: Reading, tau_ms: int, features: FeatureSet | None
) -> list[Task]:
    tasks, split, boxes = [], [], _boxes_by_image(root, features)
    for read in reading.tasks:
        aligned = _task(alignment, [read], size=0.02 * read.size)
        split.append(_task(sentences, [read], size=0.02 * read.size))
        tasks += [aligned, split[-1]]
        size = 0.08 * read.size * 400 / tau_ms
        why = f"τ = {tau_ms / 1000:g} is new, or the narratives have changed"
        windowed = _task(windows, [read, *tasks[-2:]], tau_ms, size=size, why=why, tau_ms=tau_ms)
        tasks.append(replace(windowed, seconds=(read.size + size) / windows.BYTES_A_SECOND))
        if features:
            used = _boxes_used(root, read, boxes)
            why, size = "the boxes or the narratives are new or have changed", 0.3 * read.size
            places = {"root": root, "index": root / features.index.file}
            tasks.append(_task(targets, [read, aligned], used, size=size, why=why, **places))
    origins = catalog.origins_of(reading.sources)
    described = msgspec.to_builtins(reading.sources)
    listed = _task(catalog, [*reading.tasks, *split], described, origins=origins)
    return [*tasks, listed, _task(vocabulary, [listed, *split])]


def _task(
    stage: ModuleType,
    after: list[Task],
    key: object = None,
    *,
    size: float = 0,
    why: str = "the narratives are new or have changed",
    **arguments: Any,
) -> Task:
    """`key` is all that determines the shard, besides the stage's version and its inputs."""
    name, files = stage.__name__.rpartition(".")[2], tuple(task.file for task in after)
    file = shard_name(name, stage.VERSION, files, key)
    return Task(name, file, stage.build, files, arguments, why, size)


def _boxes_by_image(root: Path, features: FeatureSet | None) -> dict[str, str]:
    if features is None:
        return {}
    index = read_table(root / features.index.file, "image_id", "boxes_digest")
    return dict(zip(index[0].to_pylist(), index[1].to_pylist(), strict=True))


def _boxes_used(root: Path, read: Task, boxes: dict[str, str]) -> list[str | None] | None:
    """Targets depend on the boxes of their own images only, so adding images rebuilds few."""
    if read_receipt(root, read.file) is None:
        return None  # a dry run, before the narratives exist
    return [boxes.get(image) for image in read_table(root / read.file, "image_id")[0].to_pylist()]


def _output(draft: Draft, stage: str, params: dict[str, Any], receipts: list[Receipt]) -> Output:
    return Output(
        stage,
        params,
        draft.manifest.inputs_of(params),
        [receipt.shard for receipt in receipts],
        total([receipt.tally.counts for receipt in receipts]),
        total([receipt.tally.skipped for receipt in receipts]),
    )


def _report(
    draft: Draft, receipts: dict[str, list[Receipt]], features: FeatureSet | None, max_bad: float
) -> None:
    sources = draft.manifest.sources
    report = Report(draft.root, "build-supervision", {s.path: s.unit for s in sources})
    origins, [listed] = catalog.origins_of(sources), receipts["catalog"]
    for (source, first), receipt in zip(origins, receipts["narratives"], strict=True):
        skips = [
            Skip(skip.reason, skip.detail, source.path, first + (skip.line or 0))
            for skip in receipt.tally.skips
        ]
        report.merge(Tally(skips=skips, skipped=receipt.tally.skipped))
    report.merge(listed.tally)
    records = listed.shard.rows + sum(report.counts.values())
    if features:
        table = read_table(draft.root / listed.shard.file, "image_id", "shard", "line")
        known = read_table(draft.root / features.index.file, "image_id")[0]
        for row in table.filter(pc.invert(pc.is_in(table["image_id"], known))).to_pylist():
            source, first = origins[row["shard"]]
            detail = f"image {row['image_id']} is not among the features {features.name}"
            report.add(Skip("image without features", detail, source.path, first + row["line"]))
    report.close(records, "narratives", max_bad)
    for source in sources:
        if source.split not in listed.tally.counts:
            raise TracecapError(f"{source.path} gives '{source.split}' no usable narrative.")


def _summarise(draft: Draft, tau: float, features: FeatureSet | None) -> None:
    counts = {output.stage: output.counts for output in draft.manifest.outputs}
    splits = ", ".join(f"{split} {count:,}" for split, count in counts["catalog"].items())
    untraced = counts["narratives"].get("without a trace", 0)
    log.info(f"Narratives: {splits}; {untraced:,} without a trace. τ = {tau:g} s.")
    if features is None:
        log.warning(
            "The store has no features yet, so it has no attention targets. "
            "Run this command again after `extract-features` or `import-features`."
        )
