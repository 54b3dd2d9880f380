"""What a store holds, and which of it a rerun would rebuild."""

from typing import Any

import pyarrow.compute as pc

from tracecap.errors import TracecapError
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.readers.annotations.options import Annotations
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.stages.features.importing import has_changed
from tracecap.pipeline.stages.features.index import failures_in, published_index, receipts_in
from tracecap.pipeline.stages.features.photographs import gather, recorded_folders, worth_trying
from tracecap.pipeline.stages.sources import MISREAD, plan_reading
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store
from tracecap.store.shards import Shard, fault_of
from tracecap.store.tables import read_table
from tracecap.store.writer import Draft


def status_of(store: Store) -> dict[str, Any]:
    manifest, draft = store.manifest, Draft(store.root, store.manifest)
    fingerprints = Fingerprints(store.root)

    def stage(name: str, params: object, shards: list[Shard], **facts: object) -> dict[str, Any]:
        return {
            "stage": name,
            "params": params,
            "shards": len(shards),
            "rows": sum(shard.rows for shard in shards),
            "bytes": sum(shard.size for shard in shards),
            "skipped": {},
            "damaged": sum(fault_of(store.root, shard) is not None for shard in shards),
        } | facts

    stages = []
    for each in manifest.classifiers:
        outdated = manifest.is_outdated(each)
        stale = "the captions or images have changed since it was trained" if outdated else None
        params, score = {"features": each.features}, each.training and each.training.mean_ap
        stages.append(stage("classifier", params, [each.shard], stale=stale, mAP=score))
    for features in manifest.features:
        stale = _changed_images(draft, features, fingerprints)
        shards, params = [*features.shards, features.index], {"features": features.name}
        stages.append(stage("features", params, shards, skipped=features.skipped, stale=stale))
        stages[-1] |= {"shards": len(features.shards), "rows": features.index.rows}
    changed, predicted = _changed_annotations(draft), manifest.predicted
    for out in manifest.outputs:
        stale = "its inputs have been rebuilt since" if manifest.is_stale(out) else changed
        stages.append(stage(out.stage, out.params, out.shards, skipped=out.skipped, stale=stale))
    return {
        "format": manifest.format,
        "images": manifest.features[-1].index.rows if manifest.features else 0,
        "narratives": _usable_narratives(store),
        "stages": stages,
    } | ({"predicted": predicted.counts.get("predicted", 0)} if predicted else {})


def _usable_narratives(store: Store) -> dict[str, int]:
    """By split. Once there are features, a narrative whose image has none does not count."""
    listed, sets = store.manifest.find("catalog"), store.manifest.features
    if listed is None:
        return {}
    if not sets or any(fault_of(store.root, shard) for shard in (sets[-1].index, *listed.shards)):
        return listed.counts
    catalog = read_table(store.root / listed.shards[0].file, "split", "image_id")
    usable = pc.is_in(catalog["image_id"], store.index(sets[-1], "image_id")[0])
    splits = catalog["split"].filter(usable).to_pylist()
    return {split: splits.count(split) for split in listed.counts}


def _changed_annotations(draft: Draft) -> str | None:
    if not draft.manifest.sources:
        return None
    try:
        now = plan_reading(draft, Annotations())
    except TracecapError as error:
        return str(error)
    if changed := [source.path for source in now.sources if source not in draft.manifest.sources]:
        return f"{changed[0]} is new or has changed"
    return MISREAD if now.misread else None


def _changed_images(draft: Draft, features: FeatureSet, fingerprints: Fingerprints) -> str | None:
    if features.imported:
        changed = (each for each in features.imports if has_changed(each, fingerprints))
        return next((f"{', '.join(each.paths)} has changed" for each in changed), None)
    known = published_index(draft, features.name)
    report = Report(draft.root, "status")  # never closed, so never written
    try:
        folders = recorded_folders(features, known, fingerprints)
        wanted = gather(folders, known, fingerprints, report)
    except TracecapError as error:
        return str(error)
    held = {(image, row["source_digest"]) for image, row in known.items()}
    failed = failures_in(receipts_in(draft.root, features.name))
    lacking = len(worth_trying(wanted, held, failed, report))
    return f"{lacking:,} images are new or have changed" if lacking else None
