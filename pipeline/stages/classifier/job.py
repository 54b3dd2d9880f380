"""What one `train-classifier` starts from: weights, a word list, photographs and captions."""

import logging
from pathlib import Path
from typing import Any

from tracecap.concepts.lexicon import Lexicon
from tracecap.errors import TracecapError
from tracecap.files.digests import digest_of
from tracecap.pipeline.classifier.checkpoint import trained_head
from tracecap.pipeline.execution.report import Report
from tracecap.pipeline.execution.runner import Runner
from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.extractors.grid import Grid
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.requests import ClassifierRequest
from tracecap.pipeline.stages.features.index import published_index
from tracecap.pipeline.stages.features.photographs import (
    Batches,
    Photograph,
    fault_in,
    gather,
    in_threads,
    recorded_folders,
)
from tracecap.pipeline.stages.listing import listing_tasks, record_outputs, report_narratives
from tracecap.pipeline.stages.sources import Reading, begin_reading
from tracecap.store.writer import SHARDS, Draft

VERSION = 1
COMMAND = "train-classifier"

log = logging.getLogger(__name__)


class Job:
    def __init__(self, request: ClassifierRequest) -> None:
        """Check the word list and fetch the weights, before the store is touched."""
        lexicon = Lexicon.read(request.concepts) if request.concepts else None
        self.request, self.start = request, Grid.of(request.weights, request.half)
        if self.start.checkpoint.resolve().is_relative_to(request.store.resolve() / SHARDS):
            raise TracecapError(
                f"{request.weights} is this store's own classifier. Give the weights that it "
                "came from, or another --store to fine-tune it in."
            )
        self.parent = trained_head(self.start.checkpoint)
        """The head of the first weights, if they are a classifier's."""
        self.lexicon = lexicon or (self.parent.lexicon if self.parent else Lexicon.coco())

    @property
    def identity(self) -> dict[str, Any]:
        """All that determines the classifier, besides the training images and their labels."""
        schedule = {"epochs": self.request.epochs, "batch_size": self.request.batch_size}
        return ({} if self.request.head_only else schedule) | {
            "head_only": self.request.head_only,
            "version": VERSION,
            "architecture": self.start.architecture,
            "weights": self.start.checkpoint_digest,
            "lexicon": digest_of(self.lexicon.text),
        }

    def folders(self, draft: Draft) -> Batches:
        """Those that were named, or else those of the features that were extracted last."""
        if self.request.images:
            return [self.request.images]
        for features in reversed(draft.manifest.features):
            known = {} if features.imported else published_index(draft, features.name)
            if folders := recorded_folders(features, known, Fingerprints(draft.root)):
                return folders
        return []

    def photographs(self, draft: Draft, folders: Batches) -> dict[str, Photograph]:
        """By id. A head alone can also learn from features whose photographs have gone."""
        name, fingerprints = self.start.features, Fingerprints(draft.root)
        features = draft.manifest.feature_set(name) if self.request.head_only else None
        known = published_index(draft, name) if features else {}
        unwritten = Report(draft.root, COMMAND)  # the extraction will report the same files
        found = gather(folders, known, fingerprints, unwritten, features)
        if not found:
            raise TracecapError("There are no photographs to read. Give --images FOLDER.")
        fingerprints.save()
        return found


def caption_tasks(reading: Reading) -> list[Task]:
    if all(source.split != "train" for source in reading.sources):
        raise TracecapError(
            "There is no split 'train' to learn from. Give --annotations train=FILE."
        )
    return [*reading.sentences, *listing_tasks(reading)]


def read_captions(draft: Draft, job: Job, images: list[str]) -> None:
    """Put the captions into the store, as `build-supervision` would, and publish them."""
    reading = begin_reading(draft, job.request)
    later = caption_tasks(reading)
    with Runner(draft, job.request) as runner:
        receipts = runner.run([*reading.tasks, *later], "Reading captions")
    if draft.manifest.sources != reading.sources or runner.built:
        log.info(runner.summary(published=True))
    by_stage = record_outputs(draft, reading, later, receipts, {})
    lacking = "image without a photograph", "no folder of --images has image {}"
    report_narratives(draft, COMMAND, by_stage, job.request.max_bad, images, lacking)
    draft.publish()


def readable(root: Path, photographs: list[Photograph]) -> dict[str, str]:
    """The fingerprint of each that decodes, by id, so that none fails hours into training."""

    def check(each: Photograph) -> bool:
        return fingerprints.learn("decodes", each.path, bool, lambda: not fault_in(each.path))

    fingerprints = Fingerprints(root)
    whole = in_threads(check, photographs, desc="Opening photographs")
    fingerprints.save()
    if not all(whole):
        first = photographs[whole.index(False)].path
        log.warning(f"{whole.count(False):,} photographs, such as {first}, cannot be read.")
    return {each.image_id: each.digest for each, ok in zip(photographs, whole, strict=True) if ok}
