"""The index of a feature set: for each image, the shard and row that hold its regions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracecap.files.digests import digest_of
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.store.features import index_rows
from tracecap.store.manifest import FeatureSet, Import
from tracecap.store.schemas import INDEX
from tracecap.store.shards import Receipt, Tally, fault_of, read_receipt
from tracecap.store.tables import Row, read_rows, write_rows
from tracecap.store.writer import SHARDS, Draft

Index = dict[str, Row]


def published_index(draft: Draft, name: str) -> Index:
    """A feature set's index as it stands. If it is damaged, it is made again from the shards."""
    features = draft.manifest.feature_set(name)
    if features is None:
        return {}
    if not fault_of(draft.root, features.index):
        return {row["image_id"]: row for row in read_rows(draft.root / features.index.file)}
    whole = [shard.file for shard in features.shards if not fault_of(draft.root, shard)]
    rows = (row for file in whole for row in index_rows(draft.root, file))
    return {row["image_id"]: row | {"source": ""} for row in rows}


def receipts_in(root: Path, name: str) -> dict[str, Receipt]:
    """A feature set's whole shards, including those of a run that was interrupted."""
    paths = sorted((root / SHARDS / "features" / name).glob("*.h5"))
    files = (path.relative_to(root).as_posix() for path in paths)
    return {file: receipt for file in files if (receipt := read_receipt(root, file))}


def failures_in(receipts: Mapping[str, Receipt]) -> dict[str, str]:
    """Each photograph that has failed, and the shard that it was meant for."""
    return {skip.file: file for file, receipt in receipts.items() for skip in receipt.tally.skips}


def publish_features(
    draft: Draft,
    name: str,
    index: Index,
    receipts: Mapping[str, Receipt],
    *,
    extractor: dict[str, Any],
    settings: dict[str, Any],
    width: int,
    report: Report,
    folders: list[str],
    imported: Import | None = None,
) -> bool:
    """Write the index, then the manifest. Returns whether that changed anything."""
    old = draft.manifest.feature_set(name)
    rows = [index[image] for image in sorted(index)]
    file = shard_name("index", [[row[column] for column in INDEX.names] for row in rows])
    written = Task("index", file, lambda out: Tally(write_rows(out, INDEX, rows))).run(draft.root)
    # Older shards come first, so that an index made again from the shards prefers the newer.
    shards = {shard.file: shard for shard in (old.shards if old else [])}
    shards |= {file: receipt.shard for file, receipt in receipts.items()}
    used = {row["shard"] for row in index.values()}
    content = [(row["image_id"], row["source_digest"], row["boxes_digest"]) for row in rows]
    imports = [*(old.imports if old else []), *([imported] if imported else [])]
    features = FeatureSet(
        name=name,
        extractor=extractor,
        settings=settings,
        width=width,
        index=written.shard,
        shards=[shard for file, shard in shards.items() if file in used],
        content=digest_of(content),
        skipped=report.counts,
        folders=[*(each for each in (old.folders if old else []) if each not in folders), *folders],
        imports=[*{tuple(each.paths): each for each in imports}.values()],
    )
    draft.manifest.put_features(features)
    return draft.publish()
