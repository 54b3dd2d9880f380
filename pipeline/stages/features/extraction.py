"""`extract-features`: run a detector on the photographs that its feature set lacks."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.execution.runner import Runner
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.execution.workers import Workers
from tracecap.pipeline.extractors.extractor import Extractor, extractor_class, resolve
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.requests import ExtractRequest
from tracecap.pipeline.stages.features.index import (
    Index,
    failures_in,
    publish_features,
    published_index,
    receipts_in,
)
from tracecap.pipeline.stages.features.photographs import (
    Batches,
    Photograph,
    gather,
    recorded_folders,
    worth_trying,
)
from tracecap.store.features import index_rows, write_features
from tracecap.store.regions import Regions
from tracecap.store.shards import Receipt, Skip, Tally
from tracecap.store.tables import Row
from tracecap.store.writer import Draft, editing, peek

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    name: str
    wanted: dict[str, Photograph]
    receipts: dict[str, Receipt]
    rows: dict[tuple[str, str], Row]
    """What those receipts' shards hold, by image id and fingerprint."""
    tasks: list[Task]
    report: Report
    fingerprints: Fingerprints


def extract_features(request: ExtractRequest) -> None:
    extractor = _resolve(request)
    with editing(request.store) as draft:
        extractor.move_into(draft)
        extract(draft, _batches(request), extractor, request.where, request.max_bad)


def extract(
    draft: Draft, batches: Batches, extractor: Extractor, workers: Workers, max_bad: float
) -> Index:
    """Bring the extractor's feature set up to date, and publish it. No batches: the set's own."""
    plan = plan_shards(draft, batches, extractor)
    plan.fingerprints.save()
    count = sum(len(task.arguments["photographs"]) for task in plan.tasks)
    with Runner(draft, workers, for_detector=True) as runner:
        new = runner.run(plan.tasks, f"Extracting {count:,} images")
    for receipt in new.values():
        plan.report.merge(receipt.tally)
    rows = plan.rows | _rows_of(draft.root, new)
    index: Index = {
        image: rows[image, digest] | {"source": str(path) if path.name else ""}
        for image, digest, path in plan.wanted.values()
        if (image, digest) in rows
    }
    lost = [plan.wanted[i].path for i in published_index(draft, plan.name) if i not in index]
    published = bool(index) and publish_features(
        draft,
        plan.name,
        index,
        plan.receipts | new,
        extractor=extractor.identity,
        settings=asdict(extractor.settings),
        width=next(iter(index.values()))["width"],
        report=plan.report,
        folders=[str(folder.absolute()) for batch in batches for folder in batch],
    )
    log.info(f"{runner.summary(published)} The features {plan.name} hold {len(index):,} images.")
    images = len(index) + sum(plan.report.counts.values())
    plan.report.close(images, "images", max_bad if index else 0)
    if lost:
        raise TracecapError(
            f"{len(lost):,} images have lost their features, as their photographs, such as "
            f"{lost[0]}, can no longer be read. Run this again once they can."
        )
    return index


def plan_extraction(request: ExtractRequest) -> list[Task]:
    """The tasks that `extract_features` would run. It leaves the store untouched."""
    return plan_shards(peek(request.store), _batches(request), _resolve(request)).tasks


def build(out: Path, *, extractor: Extractor, photographs: list[Photograph]) -> Tally:
    from tracecap.pipeline.extractors.batching import detect

    paths = [photograph.path for photograph in photographs]
    if not any(path.exists() for path in paths):
        raise TracecapError(f"A worker cannot see {paths[0]}. Put it on a shared file system.")
    results, tally = dict(detect(extractor, paths)), Tally()
    found: list[tuple[str, str, Regions]] = []
    for image, digest, path in photographs:
        if isinstance(result := results[path], BadRecord):
            tally.skip(Skip(result.reason, result.detail, str(path)))
        else:
            found.append((image, digest, result))
    if len(widths := {regions.features.shape[1] for *_, regions in found}) > 1:
        name = extractor.settings.detector
        raise TracecapError(f"The detector '{name}' gave features of the widths {sorted(widths)}.")
    tally.rows = write_features(out, found)
    return tally


def _batches(request: ExtractRequest) -> Batches:
    return [request.images] if request.images else []


def _resolve(request: ExtractRequest) -> Extractor:
    weights = request.weights or extractor_class(request.detector).default_weights(request.store)
    return resolve(replace(request.settings, weights=weights))


def plan_shards(draft: Draft, batches: Batches, extractor: Extractor) -> Plan:
    name, fingerprints = extractor.features, Fingerprints(draft.root)
    report, known = Report(draft.root, "extract-features"), published_index(draft, name)
    features = draft.manifest.feature_set(name)
    batches = batches or recorded_folders(features, known, fingerprints)
    wanted = gather(batches, known, fingerprints, report, features)
    if not wanted and not report.counts:
        raise TracecapError("There are no photographs to read. Give --images FOLDER.")
    receipts = receipts_in(draft.root, name)
    rows = _rows_of(draft.root, receipts)
    failed = failures_in(receipts)
    lacking = [each for _, each in sorted(wanted.items()) if each[:2] not in rows]
    todo = [each for each in lacking if worth_trying(each, str(each.path) in failed, report)]
    tasks = [
        Task(
            "features",
            shard_name(
                f"features/{name}",
                [(image, digest, failed.get(str(path))) for image, digest, path in group],
                suffix=".h5",
            ),
            build,
            arguments={"extractor": extractor, "photographs": group},
            why=why,
            size=len(group) * extractor.settings.regions * 2048 * 2,
        )
        for why, group in _grouped(todo, known)
    ]
    return Plan(name, wanted, receipts, rows, tasks, report, fingerprints)


def _rows_of(root: Path, shards: Iterable[str]) -> dict[tuple[str, str], Row]:
    rows = (row for shard in shards for row in index_rows(root, shard))
    return {(row["image_id"], row["source_digest"]): row for row in rows}


def _grouped(todo: list[Photograph], known: Index) -> list[tuple[str, list[Photograph]]]:
    """A damaged shard keeps its members. The rest make about 32 shards, of 8 to 256 images."""
    damaged: dict[str, list[Photograph]] = defaultdict(list)
    fresh: list[Photograph] = []
    for each in todo:
        row = known.get(each.image_id)
        group = damaged[row["shard"]] if row and row["source_digest"] == each.digest else fresh
        group.append(each)
    size = min(256, max(8, len(fresh) // 32))
    why = f"{len(fresh):,} images are new, changed, or new to this detector"
    chunks = [(why, fresh[start : start + size]) for start in range(0, len(fresh), size)]
    return [("a shard is damaged", group) for group in damaged.values()] + chunks
