"""`train-classifier`: from captions and photographs to a classifier, its features and its mAP.

The CNN runs over the photographs once, as `extract-features` would run it. A head alone is fitted
to those features, and either kind of classifier is scored on them.
"""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from tracecap.errors import TracecapError
from tracecap.files.digests import digest_of
from tracecap.pipeline.classifier.checkpoint import read_head, write_classifier
from tracecap.pipeline.classifier.finetuning import fine_tune
from tracecap.pipeline.classifier.head import first_head, fit_head
from tracecap.pipeline.classifier.labels import Labels, divide, label_matrix, read_labels
from tracecap.pipeline.classifier.precision import mean_average_precision
from tracecap.pipeline.classifier.resnet import ResNet
from tracecap.pipeline.execution.tasks import Task
from tracecap.pipeline.extractors.grid import Grid, classifier_file, classifier_folder
from tracecap.pipeline.requests import ClassifierRequest
from tracecap.pipeline.stages.classifier.job import Job, caption_tasks, read_captions, readable
from tracecap.pipeline.stages.features.extraction import Extraction
from tracecap.pipeline.stages.features.index import Index
from tracecap.pipeline.stages.features.photographs import Photograph
from tracecap.pipeline.stages.sources import plan_reading
from tracecap.store.features import Location, close_files, features_at
from tracecap.store.manifest import Classifier, Training
from tracecap.store.reader import Store
from tracecap.store.shards import Tally, fault_of, write_shard
from tracecap.store.writer import CLASSIFIERS, PROGRESS, Draft, editing, peek

log = logging.getLogger(__name__)


def train_classifier(request: ClassifierRequest) -> dict[str, Any]:
    job = Job(request)
    with editing(request.store) as draft:
        photographs = job.photographs(draft, folders := job.folders(draft))
        read_captions(draft, job, [*photographs])
        labels = read_labels(Store(draft.root), job.lexicon)
        _require_mentions(labels["train"], job)  # before hours of extraction

        def features_of(extractor: Grid) -> Index:
            return Extraction(draft, folders, extractor).run(request, max(0.5, request.max_bad))

        if request.head_only:
            job.start.point_home(draft)
            index = features_of(job.start)
            usable = {image: row["source_digest"] for image, row in index.items()}
        else:
            captioned = [
                photographs[i] for each in labels.values() for i in each if i in photographs
            ]
            index, usable = {}, readable(draft.root, captioned)
        train, others = divide(labels, usable)
        _require_mentions(train, job)
        key = digest_of(job.identity, [(i, usable[i], sorted(train[i])) for i in train])
        classifier = _finished(draft, key) or _train(draft, job, key, train, index, photographs)
        draft.manifest.put_classifier(classifier)
        weights = classifier_folder(draft, classifier)
        if features := draft.manifest.feature_set(classifier.features):
            features.settings["weights"] = weights
        draft.publish()
        _progress_file(draft, key).unlink(missing_ok=True)
        index = index or features_of(Grid.of(weights, request.half))
        training = _scored(draft, classifier, others, index)
    return {"features": classifier.features, "images": training.images, "mAP": training.mean_ap}


def plan_classifier(request: ClassifierRequest) -> tuple[list[Task], str | None, int]:
    """The tasks, why a classifier would be trained if one would, and that classifier's bytes.

    It leaves the store untouched.
    """
    job, draft = Job(request), peek(request.store)
    reading = plan_reading(draft, request)
    alike = [c for c in draft.manifest.classifiers if c.training and c.training.job == job.identity]
    last, extractor, why = alike[-1] if alike else None, job.start, None
    if last is None:
        why = "there is none with these weights and settings"
        if not request.head_only:  # a changed CNN cannot use the features of the first weights
            extractor = extractor.fine_tuned("not yet")
    elif fault := fault_of(draft.root, last.shard):
        why = f"its file is {fault}"
    else:
        extractor = Grid.of(classifier_folder(draft, last), request.half)
    images = Extraction(draft, job.folders(draft), extractor).tasks
    changed = images or reading.sources != draft.manifest.sources
    if last and not why and (changed or draft.manifest.is_outdated(last)):
        why = "its captions or photographs may have changed"
    tasks = [*reading.tasks, *caption_tasks(reading), *images]
    return tasks, why, job.start.checkpoint.stat().st_size


def _require_mentions(train: Labels, job: Job) -> None:
    if not any(train.values()):
        raise TracecapError(
            f"No caption of the {len(train):,} usable images of 'train' mentions a class of the "
            f"word list, such as '{job.lexicon.classes[0]}'. Give a list of your own with "
            "--concepts."
        )


def _finished(draft: Draft, key: str) -> Classifier | None:
    for each in draft.manifest.classifiers:
        if each.training and each.training.key == key and not fault_of(draft.root, each.shard):
            log.info("The classifier is already trained.")
            return each
    return None


def _train(
    draft: Draft,
    job: Job,
    key: str,
    train: Labels,
    index: Index,
    photographs: dict[str, Photograph],
) -> Classifier:
    classes, resnet = job.lexicon.classes, ResNet.read(job.start.checkpoint)
    labels = label_matrix(train, classes)
    log.info(
        f"Training on {len(train):,} images, whose captions mention {labels.any(axis=0).sum():,} "
        f"of the {len(classes):,} classes."
    )
    head = first_head(job.lexicon, labels, resnet.width, job.parent)
    if job.request.head_only:
        head = fit_head(head, _pooled(draft.root, index, train), labels)
    else:
        paths = [photographs[image].path for image in train]
        request, progress = job.request, _progress_file(draft, key)
        schedule = request.epochs, request.batch_size
        head = fine_tune(resnet, head, paths, labels, *schedule, progress, half=request.half)

    def build(out: Path) -> Tally:
        write_classifier(out, resnet.description, resnet.tensors(), head)
        return Tally(len(classes))

    features = job.start.fine_tuned(resnet.digest()).features
    shard = write_shard(draft.root, classifier_file(features, key), build).shard
    return Classifier(features, shard, job.lexicon.text, Training(job.identity, key, len(train)))


def _progress_file(draft: Draft, key: str) -> Path:
    return draft.root / CLASSIFIERS / f"{key}{PROGRESS}"


def _scored(
    draft: Draft, classifier: Classifier, splits: dict[str, Labels], index: Index
) -> Training:
    assert classifier.training
    if not draft.manifest.is_outdated(classifier):
        return classifier.training
    head, mean_ap = read_head(draft.root / classifier.shard.file), {}
    for split, images in splits.items():
        if (labels := label_matrix(images, head.lexicon.classes)).any():
            scores = _pooled(draft.root, index, images) @ head.weight.T
            mean_ap[split] = round(100 * mean_average_precision(scores, labels), 2)
    inputs = draft.manifest.inputs_of({"features": classifier.features})
    training = replace(classifier.training, inputs=inputs, mean_ap=mean_ap)
    draft.manifest.put_classifier(replace(classifier, training=training))
    draft.publish()
    return training


def _pooled(root: Path, index: Index, images: Iterable[str]) -> np.ndarray:
    """(images, width) float32: the mean of each image's cells."""
    close_files()
    rows = (index[image] for image in images)
    cells = (features_at(root, Location.of(row), row["width"]) for row in rows)
    return np.stack([each.mean(axis=0, dtype=np.float32) for each in cells])
