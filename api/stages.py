"""The stages that build a store. Each keyword is the flag of the same name.

`workers` counts processes or cluster jobs: None is one per GPU or core, and 0 is this process.
`scheduler` is a Dask scheduler's address, and `cluster` a settings file's `cluster:` block.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tracecap.api.inputs import PathLike, Paths, optional_path, path_of, paths_of
from tracecap.api.scripts import sparing_the_script
from tracecap.errors import TracecapError
from tracecap.pipeline.classifier.settings import ClassifierSettings
from tracecap.pipeline.execution.clusters import Workers
from tracecap.pipeline.extractors.settings import DetectorSettings


def train_classifier(
    *,
    store: PathLike = "store",
    images: Paths = (),
    annotations: Mapping[str, Paths] | None = None,
    weights: PathLike = ClassifierSettings.weights,
    concepts: PathLike | None = None,
    head_only: bool = False,
    epochs: int = ClassifierSettings.epochs,
    batch_size: int = ClassifierSettings.batch_size,
    max_bad: float = ClassifierSettings.max_bad,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> dict[str, Any]:
    """Train the classifier behind grid features and Grad-CAM. Returns what `--json` prints."""
    from tracecap.pipeline.stages.classifier.training import train_classifier

    if min(epochs, batch_size) < 1:
        raise TracecapError(f"epochs ({epochs}) and batch_size ({batch_size}) must be 1 or more.")
    settings = ClassifierSettings(
        images=paths_of(images),
        annotations=_patterns(annotations),
        weights=os.fspath(weights),
        concepts=optional_path(concepts),
        head_only=head_only,
        epochs=epochs,
        batch_size=batch_size,
        max_bad=_share(max_bad),
    )
    where = _workers(workers, scheduler, cluster, worker_timeout)
    with sparing_the_script():
        classifier = train_classifier(path_of(store), settings, where)
    training = classifier.training
    assert training
    return {"features": classifier.features, "images": training.images, "mAP": training.mean_ap}


def extract_features(
    *,
    store: PathLike = "store",
    images: Paths = (),
    detector: str = DetectorSettings.detector,
    weights: PathLike | None = None,
    architecture: PathLike | None = None,
    regions: int = DetectorSettings.regions,
    size: int | None = None,
    proposals: int | None = DetectorSettings.proposals,
    half: bool = True,
    max_bad: float = 0.5,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> None:
    """Run a detector on the photographs in `images` that the store lacks."""
    from tracecap.pipeline.stages.features.extraction import extract_features

    settings = DetectorSettings(
        detector, _name(weights), _name(architecture), regions, size, proposals, half
    )
    where = _workers(workers, scheduler, cluster, worker_timeout)
    with sparing_the_script():
        extract_features(path_of(store), paths_of(images), settings, where, _share(max_bad))


def import_features(
    paths: Paths,
    *,
    store: PathLike = "store",
    boxes: PathLike | None = None,
    images: Paths = (),
    max_bad: float = 0.05,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> None:
    """Import bottom-up TSV, .npz or .npy features from files, globs or folders."""
    from tracecap.pipeline.stages.features.importing import ImportSettings, import_features

    if not (files := paths_of(paths)):
        raise TracecapError("`paths` is empty. Name the features' files or folders.")
    settings = ImportSettings(files, optional_path(boxes), paths_of(images), _share(max_bad))
    where = _workers(workers, scheduler, cluster, worker_timeout)
    with sparing_the_script():
        import_features(path_of(store), settings, where)


def build_supervision(
    *,
    store: PathLike = "store",
    annotations: Mapping[str, Paths] | None = None,
    tau: float = 0.4,
    source: str | None = None,
    features: str | None = None,
    max_bad: float = 0.05,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> None:
    """Turn narratives or captions into trace windows and attention targets.

    `annotations` gives each split its files or globs, such as `{"train": "train-*.jsonl"}`.
    """
    from tracecap.pipeline.stages.supervision import SupervisionSettings, build_supervision

    settings = SupervisionSettings(
        _patterns(annotations), tau, features, _share(max_bad), source=source
    )
    where = _workers(workers, scheduler, cluster, worker_timeout)
    with sparing_the_script():
        build_supervision(path_of(store), settings, where)


def _name(name: PathLike | None) -> str | None:
    """A path, or a name on a hub."""
    return None if name is None else os.fspath(name)


def _patterns(annotations: Mapping[str, Paths] | None) -> dict[str, list[str]]:
    if not isinstance(annotations := annotations or {}, Mapping):
        raise TracecapError('`annotations` names each split\'s files: {"train": FILE}.')
    return {split: list(map(str, paths_of(files))) for split, files in annotations.items()}


def _share(max_bad: float) -> float:
    if not 0 <= max_bad <= 1:
        raise TracecapError(f"max_bad is a share from 0 to 1, not {max_bad}.")
    return max_bad


def _workers(
    count: int | None,
    scheduler: str | None,
    cluster: Mapping[str, Any] | None,
    timeout: float | None,
) -> Workers:
    if count is not None and (not isinstance(count, int) or count < 0):
        raise TracecapError(f"workers must be 0 or more, or None for one per core, not {count!r}.")
    if timeout is not None and not timeout > 0:
        raise TracecapError(f"worker_timeout must be more than 0 seconds, not {timeout}.")
    return Workers(count, scheduler, dict(cluster or {}), timeout)
