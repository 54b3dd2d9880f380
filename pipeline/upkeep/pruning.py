"""Checking a store's shards, and removing those that nothing uses."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm.contrib.concurrent import thread_map

from tracecap.errors import TracecapError, nearest
from tracecap.files.locks import try_lock
from tracecap.store.features import index_rows
from tracecap.store.manifest import Manifest
from tracecap.store.reader import READERS_LOCK, Store, read_manifest
from tracecap.store.shards import Shard, damage_marker, fault_of, read_receipt
from tracecap.store.tables import read_rows
from tracecap.store.tau import milliseconds
from tracecap.store.writer import CLASSIFIERS, PROGRESS, SHARDS, Draft, editing


def verify(store: Store) -> dict[str, str]:
    """What is wrong with each damaged shard. Each is marked, so that a rerun mends it."""

    def check(shard: Shard) -> str | None:
        fault = fault_of(store.root, shard, thorough=True)
        with suppress(OSError):  # a read-only store can still be verified
            marker = damage_marker(store.root / shard.file)
            marker.touch() if fault else marker.unlink(missing_ok=True)
        return fault

    shards = store.manifest.shards()
    faults = thread_map(check, shards, max_workers=4, desc="Verifying", delay=2, unit=" shards")
    return {shard.file: fault for shard, fault in zip(shards, faults, strict=True) if fault}


@dataclass(frozen=True)
class Unwanted:
    """Outputs to give up, besides those that nothing uses."""

    taus: Sequence[float] = ()
    features: Sequence[str] = ()
    splits: Sequence[str] = ()


def prune(root: Path, unwanted: Unwanted, *, delete: bool) -> dict[Path, int]:
    """The files that the manifest would not name, with their sizes. They go only with `delete`."""
    read_manifest(root)
    with editing(root) as draft, (root / READERS_LOCK).open("r+b") as readers:
        if delete and not try_lock(readers):
            raise TracecapError(f"Another command is reading {root}. Prune when it has finished.")
        _give_up(draft.manifest, unwanted)
        unused = {path: path.stat().st_size for path in _unused(draft, unwanted.features)}
        if delete:
            draft.publish()  # first, so that it never names a shard that has gone
            for path in unused:
                path.unlink()
    return unused


def _give_up(manifest: Manifest, unwanted: Unwanted) -> None:
    taus = {milliseconds(tau) for tau in unwanted.taus}
    built = [o.params["tau_ms"] for o in manifest.outputs if "tau_ms" in o.params]
    for noun, asked, present in (
        ("τ", [f"{tau / 1000:g}" for tau in taus], [f"{tau / 1000:g}" for tau in built]),
        ("feature set", unwanted.features, [features.name for features in manifest.features]),
        ("split", unwanted.splits, [source.split for source in manifest.sources]),
    ):
        for name in set(asked) - set(present):
            raise TracecapError(f"The store has no {noun} '{name}'. {nearest(name, set(present))}")
    manifest.features = [each for each in manifest.features if each.name not in unwanted.features]
    # Features need the CNN that made them, to caption a photograph or to extract another.
    manifest.classifiers = [
        each
        for each in manifest.classifiers
        if manifest.feature_set(each.features) or each is manifest.classifiers[-1]
    ]
    manifest.sources = [each for each in manifest.sources if each.split not in unwanted.splits]
    manifest.globs = {s: each for s, each in manifest.globs.items() if s not in unwanted.splits}
    manifest.outputs = [
        output
        for output in manifest.outputs
        if output.params.get("tau_ms") not in taus
        and output.params.get("features") not in unwanted.features
    ]


def _unused(draft: Draft, dropped: Sequence[str]) -> Iterator[Path]:
    kept = {draft.root / shard.file for shard in draft.manifest.shards()}
    kept |= set(_unfinished_extractions(draft, dropped, kept))
    kept |= set(_unfinished_trainings(draft))
    stems = {path.with_suffix("") for path in kept}
    for path in sorted((draft.root / SHARDS).rglob("*")):
        ours = path.suffix in (".h5", ".parquet", ".safetensors", PROGRESS, ".receipt", ".damaged")
        if ours and path.with_suffix("") not in stems:
            yield path


def _unfinished_trainings(draft: Draft) -> list[Path]:
    """Fine-tunings that a rerun would go on with, unless a classifier has been finished since."""
    files = (draft.root / each.shard.file for each in draft.manifest.classifiers if each.training)
    finished = max((path.stat().st_mtime_ns for path in files if path.exists()), default=0)
    saved = (draft.root / CLASSIFIERS).glob(f"*{PROGRESS}")
    return [path for path in saved if path.stat().st_mtime_ns > finished]


def _unfinished_extractions(draft: Draft, dropped: Sequence[str], named: set[Path]) -> list[Path]:
    """Shards that their set has yet to take up: hours of work, which a rerun will adopt."""
    unfinished = []
    for folder in (draft.root / SHARDS / "features").glob("*-*/"):
        if folder.name in dropped:
            continue
        listed, indexed_at = set(), 0
        features = draft.manifest.feature_set(folder.name)
        if features and not fault_of(draft.root, features.index):
            index = draft.root / features.index.file
            listed = {row["image_id"] for row in read_rows(index, "image_id")}
            indexed_at = index.stat().st_mtime_ns
        for path in set(folder.glob("*.h5")) - named:
            file = path.relative_to(draft.root).as_posix()
            held = index_rows(draft.root, file) if read_receipt(draft.root, file) else ()
            images = {row["image_id"] for row in held}
            if images - listed or (images and path.stat().st_mtime_ns > indexed_at):
                unfinished.append(path)
    return unfinished
