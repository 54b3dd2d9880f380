"""`extract-features`: run a detector on the photographs that its feature set lacks."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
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
from tracecap.store.shards import Skip, Tally
from tracecap.store.tables import Row
from tracecap.store.writer import Draft, editing, peek

log = logging.getLogger(__name__)


class Extraction:
    """What brings an extractor's feature set up to date. Planning it leaves the store untouched."""

    def __init__(self, draft: Draft, batches: Batches, extractor: Extractor) -> None:
        """Without batches, it looks in the set's own folders."""
        self.draft, self.batches, self.extractor = draft, batches, extractor
        self.report = report = Report(draft.root, "extract-features")
        self.fingerprints = fingerprints = Fingerprints(draft.root)
        self.known = published_index(draft, name := extractor.features)
        features = draft.manifest.feature_set(name)
        folders = batches or recorded_folders(features, self.known, fingerprints)
        self.wanted = gather(folders, self.known, fingerprints, report, features)
        if not self.wanted and not report.counts:
            raise TracecapError("There are no photographs to read. Give --images FOLDER.")
        self.receipts = receipts_in(draft.root, name)
        self.rows, failed = _rows_of(draft.root, self.receipts), failures_in(self.receipts)
        self.tasks, todo = [], worth_trying(self.wanted, self.rows, failed, report)
        for why, group in _grouped(todo, self.known):
            key = [(image, digest, failed.get(str(path))) for image, digest, path in group]
            file = shard_name(f"features/{name}", key, suffix=".h5")
            arguments = {"extractor": extractor, "photographs": group}
            size = len(group) * extractor.settings.regions * extractor.width * 2
            self.tasks.append(Task("features", file, build, (), arguments, why, size))

    def run(self, where: Workers, max_bad: float) -> Index:
        """Extract what is lacking, and publish the set."""
        self.fingerprints.save()
        count = sum(len(task.arguments["photographs"]) for task in self.tasks)
        with Runner(self.draft, where, for_detector=True) as runner:
            new = runner.run(self.tasks, f"Extracting {count:,} images")
        for receipt in new.values():
            self.report.merge(receipt.tally)
        rows, name = self.rows | _rows_of(self.draft.root, new), self.extractor.features
        index: Index = {
            image: rows[image, digest] | {"source": str(path) if path.name else ""}
            for image, digest, path in self.wanted.values()
            if (image, digest) in rows
        }
        _require_one_width(self.extractor, {row["width"] for row in index.values()})
        published = bool(index) and publish_features(
            self.draft,
            name,
            index,
            self.receipts | new,
            extractor=self.extractor.identity,
            settings=asdict(self.extractor.settings),
            width=next(iter(index.values()))["width"],
            report=self.report,
            folders=[str(folder.absolute()) for batch in self.batches for folder in batch],
        )
        log.info(f"{runner.summary(published)} The features {name} hold {len(index):,} images.")
        images = len(index) + sum(self.report.counts.values())
        self.report.close(images, "images", max_bad if index else 0)
        if lost := [self.wanted[image].path for image in self.known if image not in index]:
            raise TracecapError(
                f"{len(lost):,} images have lost their features, as their photographs, such as "
                f"{lost[0]}, can no longer be read. Run this again once they can."
            )
        return index


def extract_features(request: ExtractRequest) -> None:
    extractor, batches = _resolve(request)
    with editing(request.store) as draft:
        extractor.move_into(draft)
        Extraction(draft, batches, extractor).run(request, request.max_bad)


def plan_extraction(request: ExtractRequest) -> list[Task]:
    """The tasks that `extract_features` would run."""
    extractor, batches = _resolve(request)
    return Extraction(peek(request.store), batches, extractor).tasks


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
    _require_one_width(extractor, {regions.features.shape[1] for *_, regions in found})
    tally.rows = write_features(out, found)
    return tally


def _require_one_width(extractor: Extractor, widths: set[int]) -> None:
    if len(widths) > 1:
        name = extractor.settings.detector
        raise TracecapError(f"The detector '{name}' gave features of the widths {sorted(widths)}.")


def _resolve(request: ExtractRequest) -> tuple[Extractor, Batches]:
    weights = request.weights or extractor_class(request.detector).default_weights(request.store)
    batches = [request.images] if request.images else []
    return resolve(replace(request.settings, weights=weights)), batches


def _rows_of(root: Path, shards: Iterable[str]) -> dict[tuple[str, str], Row]:
    """What the shards hold, by image id and fingerprint."""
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
