"""What `build-supervision` and `train-classifier` share: narratives, read, tokenised and listed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from types import ModuleType
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from tracecap.errors import TracecapError
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.stages import catalog, vocabulary
from tracecap.pipeline.stages.sources import Reading
from tracecap.store.manifest import Output
from tracecap.store.shards import Receipt, Skip, Tally, total
from tracecap.store.tables import read_table
from tracecap.store.writer import Draft

ByStage = dict[str, list[Receipt]]


def stage_task(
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


def listing_tasks(reading: Reading) -> list[Task]:
    """The catalog and the vocabulary. They come after the tasks of `reading`."""
    split, origins = reading.sentences, catalog.origins_of(reading.sources)
    described = msgspec.to_builtins(reading.sources)
    listed = stage_task(catalog, [*reading.tasks, *split], described, origins=origins)
    return [listed, stage_task(vocabulary, [listed, *split])]


def record_outputs(
    draft: Draft,
    reading: Reading,
    later: Sequence[Task],
    receipts: Mapping[str, Receipt],
    params: Mapping[str, dict[str, Any]],
) -> ByStage:
    """Put the sources, and each stage's shards with its `params`, into the draft's manifest."""
    draft.manifest.sources, draft.manifest.globs = reading.sources, reading.globs
    by_stage: ByStage = {}
    for task in (*reading.tasks, *later):
        by_stage.setdefault(task.stage, []).append(receipts[task.file])
    for stage, own in by_stage.items():
        output = Output(
            stage,
            params.get(stage, {}),
            draft.manifest.inputs_of(params.get(stage, {})),
            [receipt.shard for receipt in own],
            total([receipt.tally.counts for receipt in own]),
            total([receipt.tally.skipped for receipt in own]),
        )
        draft.manifest.put(output)
    return by_stage


def report_narratives(
    draft: Draft,
    command: str,
    receipts: ByStage,
    max_bad: float,
    images: Collection[str] | None,
    lacking: Callable[[str], Skip],
) -> None:
    """Bad records, and those whose image is not among `images`, for the reason in `lacking`."""
    sources = draft.manifest.sources
    report = Report(draft.root, command, {s.path: s.unit for s in sources})
    origins, [listed] = catalog.origins_of(sources), receipts["catalog"]
    for (source, first), receipt in zip(origins, receipts["narratives"], strict=True):
        skips = [
            Skip(skip.reason, skip.detail, source.path, first + (skip.line or 0))
            for skip in receipt.tally.skips
        ]
        report.merge(Tally(skips=skips, skipped=receipt.tally.skipped))
    report.merge(listed.tally)
    records = listed.shard.rows + sum(report.counts.values())
    if images is not None:
        table = read_table(draft.root / listed.shard.file, "image_id", "shard", "line")
        known = pc.is_in(table["image_id"], pa.array(images, pa.string()))
        for row in table.filter(pc.invert(known)).to_pylist():
            (source, first), skip = origins[row["shard"]], lacking(row["image_id"])
            report.add(Skip(skip.reason, skip.detail, source.path, first + row["line"]))
    report.close(records, "narratives", max_bad)
    for source in sources:
        if source.split not in listed.tally.counts:
            raise TracecapError(f"{source.path} gives '{source.split}' no usable narrative.")
