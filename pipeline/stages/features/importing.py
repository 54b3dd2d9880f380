"""`import-features`: copy features that were extracted elsewhere into the store."""

import logging
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import bytes_digest, digest_of
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.execution.runner import Runner
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.readers.features.finding import find_parts, photographs_of
from tracecap.pipeline.readers.features.parts import Part
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.images import images_left_in
from tracecap.pipeline.requests import ImportRequest
from tracecap.pipeline.stages.features.index import Index, publish_features, published_index
from tracecap.store.features import index_rows, write_features
from tracecap.store.manifest import Import
from tracecap.store.regions import Regions
from tracecap.store.shards import Receipt, Skip, Tally, fault_of
from tracecap.store.tables import Row
from tracecap.store.writer import Draft, editing

VERSION = 1

log = logging.getLogger(__name__)


def import_features(request: ImportRequest) -> None:
    """Features of one width make one set. An image that is imported again is replaced."""
    with editing(request.store) as draft, Runner(draft, request) as runner:
        fingerprints = Fingerprints(draft.root)
        tasks = plan_import(request, fingerprints)
        fingerprints.save()
        done = runner.run(tasks, "Importing features")
        report = Report(draft.root, "import-features")
        new, repeats = _index_of(draft.root, tasks, done, report)
        report.close(len(new) + sum(report.counts.values()), "images", request.max_bad)
        if not new:
            raise TracecapError(f"{', '.join(map(str, request.paths))} holds no usable features.")
        width = next(iter(new.values()))["width"]
        name = f"imported-{width}"
        old, folders = draft.manifest.feature_set(name), [str(f.absolute()) for f in request.images]
        every = dict.fromkeys([*(old.folders if old and folders else []), *folders])
        photographs_of(new, images_left_in(every), fingerprints)  # refuses two of one id
        index = _surviving(draft, name, new) | new
        published = publish_features(
            draft,
            name,
            index,
            {task.file: done[task.file] for task in tasks},
            extractor={"detector": "imported", "width": width},
            settings={},
            width=width,
            report=report,
            folders=folders,
            imported=_recorded(request, tasks),
        )
    if repeats:
        log.warning(
            f"{len(repeats):,} rows repeat an image id, such as {repeats[0]}. The first row of "
            "each was kept."
        )
    log.info(f"{runner.summary(published)} The features {name} hold {len(index):,} images.")


def plan_import(request: ImportRequest, fingerprints: Fingerprints) -> list[Task]:
    paths = [path.absolute() for path in request.paths]
    boxes = request.boxes.absolute() if request.boxes else None
    tasks, why = [], "the files are new or have changed"
    for part in find_parts(paths, boxes, request.images, fingerprints):
        # The receipt names files and lines, so they are part of the key.
        file = shard_name("features/imported", VERSION, part.digest, part.start, suffix=".h5")
        tasks.append(Task("features", file, build, (), {"part": part}, why, part.stored_bytes))
    return tasks


def _recorded(request: ImportRequest, tasks: list[Task]) -> Import:
    paths, images = ([str(p.absolute()) for p in each] for each in (request.paths, request.images))
    boxes = str(request.boxes.absolute()) if request.boxes else None
    return Import(paths, boxes, images, digest_of([task.file for task in tasks]))


def has_changed(record: Import, fingerprints: Fingerprints) -> bool:
    """Whether the files of an earlier import, if they are still there, now hold something else."""
    boxes = Path(record.boxes) if record.boxes else None
    paths, images = tuple(map(Path, record.paths)), tuple(map(Path, record.images))
    request = ImportRequest(paths=paths, boxes=boxes, images=images)
    try:
        return _recorded(request, plan_import(request, fingerprints)).digest != record.digest
    except TracecapError:
        return all(path.exists() for path in request.paths)


def build(out: Path, *, part: Part) -> Tally:
    tally = Tally()

    def images() -> Iterator[tuple[str, str, Regions]]:
        for entry, regions in part.read():
            file = str(Path(entry.file).relative_to(part.folder))  # so that the folder can move
            if isinstance(regions, BadRecord):
                tally.skip(Skip(regions.reason, regions.detail, file, entry.line))
                continue
            tally.origins.append((file, entry.line))
            arrays = (bytes_digest(array.tobytes()) for array in (regions.boxes, regions.features))
            yield entry.image_id, digest_of(*arrays), regions

    tally.rows = write_features(out, images())
    return tally


def _index_of(
    root: Path, tasks: list[Task], done: dict[str, Receipt], report: Report
) -> tuple[Index, list[str]]:
    """The first row of each image, and the places of its repeats."""
    index: Index = {}
    repeats = []
    for task in tasks:
        receipt, folder = done[task.file], task.arguments["part"].folder
        skips = [replace(skip, file=str(folder / skip.file)) for skip in receipt.tally.skips]
        report.merge(replace(receipt.tally, skips=skips))
        rows = index_rows(root, receipt.shard.file)
        for row, (name, line) in zip(rows, receipt.tally.origins, strict=True):
            file = str(folder / name)
            row |= {"source": file, "place": file if line is None else f"{file}, line {line}"}
            first = index.setdefault(row["image_id"], row)
            _check_width(row, next(iter(index.values())))
            if first["source"] != file and first["source_digest"] != row["source_digest"]:
                detail = f"image {row['image_id']} has other features in {first['place']}"
                report.add(Skip("two files claim one id", detail, file, line))
            elif first is not row:
                repeats.append(f"{row['place']}, after {first['place']}")
    return index, repeats


def _check_width(row: Row, first: Row) -> None:
    if row["width"] != first["width"]:
        raise TracecapError(
            f"{row['place']}: mixed widths: these features are {row['width']} wide, and those in "
            f"{first['place']} are {first['width']}. Import each detector's features by themselves."
        )


def _surviving(draft: Draft, name: str, new: Index) -> Index:
    """The images of earlier imports, which stay. Replacing some is worth a word."""
    earlier, features = published_index(draft, name), draft.manifest.feature_set(name)
    changed = [
        i for i in new if i in earlier and earlier[i]["source_digest"] != new[i]["source_digest"]
    ]
    if changed:
        log.warning(f"{len(changed):,} images, such as {changed[0]}, now have other features.")
    damaged = {s.file for s in (features.shards if features else []) if fault_of(draft.root, s)}
    if lost := [row for i, row in earlier.items() if row["shard"] in damaged and i not in new]:
        log.warning(f"A shard is still damaged. Import {lost[0]['source']} again to mend it.")
    return earlier
