"""Which captions have still to be located.

A photograph and a caption are located once. So a caption that is added or corrected costs one
photograph, and a trace outlives its photograph, as features do.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

import pyarrow.compute as pc

from tracecap.errors import BadRecord
from tracecap.files.digests import digest_of
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.execution.runner import Runner
from tracecap.pipeline.execution.tasks import Task, shard_name
from tracecap.pipeline.locating.models import Models
from tracecap.pipeline.locating.names import words_of
from tracecap.pipeline.readers.images import images_left_in
from tracecap.pipeline.requests import SupervisionRequest
from tracecap.pipeline.stages.listing import stage_task
from tracecap.pipeline.stages.locating import located, traces
from tracecap.pipeline.stages.locating.located import Job
from tracecap.pipeline.stages.sources import Reading
from tracecap.store.image_ids import image_id
from tracecap.store.manifest import FeatureSet, Manifest
from tracecap.store.shards import Skip, read_receipt
from tracecap.store.tables import grouped, read_rows, read_table
from tracecap.store.writer import SHARDS, Draft

PHOTOGRAPHS_A_SHARD = 16
_BYTES_A_WORD = 400
_WHY = "the photographs or the captions are new or have changed"

Pair = tuple[str, str]
"""A photograph's `source_digest`, and a caption."""


class Locating:
    def __init__(
        self, draft: Draft, request: SupervisionRequest, reading: Reading, features: FeatureSet
    ) -> None:
        self._draft, self._request, self._reading = draft, request, reading
        before = last.params if (last := draft.manifest.find("located")) else {}
        self._models = Models.named(
            request.encoder or before.get("encoder"), request.dino or before.get("dino")
        )
        names = {kind: model.name for kind, model in self._models._asdict().items()}
        # What was located belongs to no feature set, so that giving one up loses none of it.
        self._made_by = {"source": "locate"} | names
        self.params = {"source": "locate", "features": features.name}
        fingerprints = [model.fingerprint for model in self._models]
        self._folder = f"located/{digest_of(located.VERSION, fingerprints)}"
        index = read_table(draft.root / features.index.file, "image_id", "source_digest", "source")
        self._images = {row["image_id"]: row for row in index.to_pylist()}
        self._report = Report(draft.root, "locate")
        self._wanted = [list(self._untraced(read)) for read in reading.tasks]
        self._held = self._find_held()
        batches = grouped(self._jobs(features), PHOTOGRAPHS_A_SHARD)
        self.tasks = [*map(self._task, batches)]

    def run(self, runner: Runner) -> list[Task]:
        """Locate what is lacking. Returns `joining_tasks`, which are yet to be run."""
        for model in self._models if self.tasks else ():
            model.fetch()  # here, or every worker would
        for receipt in runner.run(self.tasks, "Locating things").values():
            self._report.merge(receipt.tally)
        photographs = len({image for shard in self._wanted for image, _ in shard})
        asked = self._request.source or self._request.annotations
        self._report.close(photographs, "photographs", self._request.max_bad if asked else 1)
        self._held = self._find_held()
        return self.joining_tasks()

    def record(self, joined: list[Task]) -> None:
        """Name the shards that `joined` read in the manifest, once that has its new sources."""
        used = sorted({file for task in joined for file in task.after[1:]})
        receipts = [each for file in used if (each := read_receipt(self._draft.root, file))]
        forget_predictions(self._draft.manifest, keeping=(self._made_by, self.params))
        self._draft.manifest.put("located", self._made_by, receipts)

    def joining_tasks(self) -> list[Task]:
        """One for each shard of narratives."""
        tasks = []
        for read, wanted in zip(self._reading.tasks, self._wanted, strict=True):
            pairs = [pair for _, pair in wanted]
            files = sorted({self._held[pair] for pair in pairs if pair in self._held})
            after = [read, *(Task("located", file, located.build) for file in files)]
            digests = {image: digest for image, (digest, _) in wanted}
            size = read.size + sum(_size(caption) for _, caption in pairs)
            key = digests, sum(pair not in self._held for pair in pairs)
            tasks.append(stage_task(traces, after, key, size=size, why=_WHY, digests=digests))
        return tasks

    def _untraced(self, read: Task) -> Iterator[tuple[str, Pair]]:
        if not read_receipt(self._draft.root, read.file):  # in a dry run
            return
        table = read_table(self._draft.root / read.file, "image_id", "utterances", "t")
        untraced = table.filter(pc.equal(pc.list_value_length(table["t"]), 0))
        for row in untraced.to_pylist():
            if image := self._images.get(row["image_id"]):
                caption = traces.caption_of(row["utterances"])
                yield row["image_id"], (image["source_digest"], caption)

    def _find_held(self) -> dict[Pair, str]:
        """The shard of each pair that is done, those of an interrupted command included."""
        root = self._draft.root
        paths = sorted((root / SHARDS / self._folder).glob("*.parquet"))
        return {
            (row["source_digest"], row["caption"]): file
            for path in paths
            if read_receipt(root, file := path.relative_to(root).as_posix())
            for row in read_rows(path, "source_digest", "caption")
        }

    def _jobs(self, features: FeatureSet) -> Iterator[Job]:
        lacking: dict[str, set[str]] = defaultdict(set)
        for image, pair in (each for shard in self._wanted for each in shard):
            if pair not in self._held:
                lacking[image].add(pair[1])
        found = images_left_in(features.folders) if lacking else []
        in_folders = {image_id(path.name): path for path in found}
        for image, captions in sorted(lacking.items()):
            row = self._images[image]
            extracted = not features.imported and Path(row["source"]).is_file()
            if not (path := Path(row["source"]) if extracted else in_folders.get(image)):
                mend = "import-features" if features.imported else "extract-features"
                detail = f"say where it is, with `{mend} --images`."
                self._report.add(Skip("no photograph", detail, f"image {image}"))
            elif usable := self._usable(path, sorted(captions)):
                yield Job(path, row["source_digest"], usable)

    def _usable(self, photograph: Path, captions: list[str]) -> list[str]:
        usable, fault = [], None
        for caption in captions:
            try:
                words_of(caption)
                usable.append(caption)
            except BadRecord as problem:
                fault = Skip(problem.reason, problem.detail, str(photograph))
        if fault:
            self._report.add(fault)
        return usable

    def _task(self, jobs: list[Job]) -> Task:
        # A photograph that failed is tried again once its file has changed.
        key = [(job.digest, job.captions, job.photograph.stat().st_ctime_ns) for job in jobs]
        size = sum(_size(caption) for job in jobs for caption in job.captions)
        given = {"jobs": jobs, "models": self._models}
        return Task("located", shard_name(self._folder, key), located.build, (), given, _WHY, size)


def forecast_tasks(reading: Reading) -> list[Task]:
    """For a dry run in which the photographs or the captions are yet to be read."""
    why = "captions or photographs may be new (an upper bound)"
    return [stage_task(located, [read], size=read.size, why=why) for read in reading.tasks]


def forget_predictions(manifest: Manifest, keeping: Container[object] = ()) -> None:
    """A store has one set of predicted traces, or none. `keeping` has that one's parameters."""
    manifest.outputs = [
        output
        for output in manifest.outputs
        if output.params.get("source") != "locate" or output.params in keeping
    ]


def _size(caption: str) -> int:
    return _BYTES_A_WORD * len(caption.split())
