"""What `build-supervision` and `train-classifier` share: narratives, read, tokenised and listed."""

from collections.abc import Collection, Mapping, Sequence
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
from tracecap.store.shards import Receipt, Skip, Tally
from tracecap.store.tables import read_table
from tracecap.store.writer import Draft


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
) -> dict[str, list[Receipt]]:
    """Put the sources, and each stage's shards with its `params`, into the draft's manifest."""
    draft.manifest.sources, draft.manifest.globs = reading.sources, reading.globs
    by_stage: dict[str, list[Receipt]] = {}
    for task in (*reading.tasks, *later):
        by_stage.setdefault(task.stage, []).append(receipts[task.file])
    for stage, own in by_stage.items():
        draft.manifest.put(stage, params.get(stage, {}), own)
    return by_stage


def report_narratives(
    draft: Draft,
    command: str,
    receipts: Mapping[str, list[Receipt]],
    max_bad: float,
    images: Collection[str] | None,
    lacking: tuple[str, str],
) -> None:
    """Bad records, and those whose image `images` lacks, with `lacking`'s reason and detail."""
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
            (source, first), detail = origins[row["shard"]], lacking[1].format(row["image_id"])
            report.add(Skip(lacking[0], detail, source.path, first + row["line"]))
    report.close(records, "narratives", max_bad)
    for source in sources:
        if source.split not in listed.tally.counts:
            raise TracecapError(f"{source.path} gives '{source.split}' no usable narrative.")
