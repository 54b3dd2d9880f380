"""Building a store, training and evaluating. Each keyword is the flag of the same name.

`workers` counts processes or cluster jobs: None is one per GPU or core, and 0 is this process.
`scheduler` is a Dask scheduler's address, and `cluster` a settings file's `cluster:` block.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tracecap.api.inputs import PathLike, Paths
from tracecap.api.requests import carry_out, request_of
from tracecap.evaluation.request import EvaluateRequest
from tracecap.model.training.request import TrainRequest
from tracecap.pipeline.requests import (
    ClassifierRequest,
    ExtractRequest,
    ImportRequest,
    StageRequest,
    SupervisionRequest,
)

_STORE, _RUN = str(StageRequest.store), str(TrainRequest.run)


def train_classifier(
    *,
    store: PathLike = _STORE,
    images: Paths = (),
    annotations: Mapping[str, Paths] | None = None,
    encoding: str | None = None,
    image_column: str | None = None,
    caption_column: str | Sequence[str] = (),
    weights: PathLike = ClassifierRequest.weights,
    concepts: PathLike | None = None,
    head_only: bool = False,
    epochs: int = ClassifierRequest.epochs,
    batch_size: int = ClassifierRequest.batch_size,
    half: bool = ClassifierRequest.half,
    max_bad: float = ClassifierRequest.max_bad,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> dict[str, Any]:
    """Train the classifier behind grid features and Grad-CAM. Returns what `--json` prints."""
    return carry_out(request_of(ClassifierRequest, locals()))


def extract_features(
    *,
    store: PathLike = _STORE,
    images: Paths = (),
    detector: str = ExtractRequest.detector,
    weights: PathLike | None = None,
    architecture: PathLike | None = None,
    regions: int = ExtractRequest.regions,
    size: int | None = None,
    proposals: int | None = ExtractRequest.proposals,
    half: bool = ExtractRequest.half,
    max_bad: float = ExtractRequest.max_bad,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> None:
    """Run a detector on the photographs in `images` that the store lacks."""
    carry_out(request_of(ExtractRequest, locals()))


def import_features(
    paths: Paths,
    *,
    store: PathLike = _STORE,
    boxes: PathLike | None = None,
    images: Paths = (),
    max_bad: float = StageRequest.max_bad,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> None:
    """Import bottom-up TSV, .npz or .npy features from files, globs or folders."""
    carry_out(request_of(ImportRequest, locals()))


def build_supervision(
    *,
    store: PathLike = _STORE,
    annotations: Mapping[str, Paths] | None = None,
    encoding: str | None = None,
    image_column: str | None = None,
    caption_column: str | Sequence[str] = (),
    tau: float = SupervisionRequest.tau,
    source: str | None = None,
    features: str | None = None,
    encoder: PathLike | None = None,
    dino: PathLike | None = None,
    max_bad: float = StageRequest.max_bad,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Mapping[str, Any] | None = None,
    worker_timeout: float | None = None,
) -> None:
    """Turn narratives or captions into trace windows and attention targets.

    `annotations` gives each split its files or globs, such as `{"train": "train-*.jsonl"}`.
    With `source="locate"`, `encoder` and `dino` predict a trace for each caption that has none.
    """
    carry_out(request_of(SupervisionRequest, locals()))


def train(
    *,
    store: PathLike = _STORE,
    run: PathLike = _RUN,
    preset: str | None = None,
    init_from: PathLike | None = None,
    steps: int | None = None,
    seed: int | None = None,
    tau: float | None = None,
    features: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """Train a captioner into the folder `run`. The same call resumes it.

    `settings` are those of `--set`, such as `{"model.trace": False}`.
    """
    carry_out(request_of(TrainRequest, locals()))


def evaluate(
    *,
    run: PathLike | None = None,
    model: PathLike | None = None,
    images: Paths = (),
    references: PathLike | None = None,
    encoding: str | None = None,
    image_column: str | None = None,
    caption_column: str | Sequence[str] = (),
    store: PathLike | None = None,
    split: str = EvaluateRequest.split,
    tau: float | None = None,
    reverse: bool = False,
    checkpoint: str | None = None,
    instances: Paths = (),
    decode: Mapping[str, object] | None = None,
    meteor: bool = True,
    spice: PathLike | None = None,
    html: PathLike | None = None,
    save: PathLike | None = None,
) -> dict[str, Any]:
    """Caption a split or a folder, and score the captions. Returns what `evaluate --json` prints.

    Without `model`, `images` or `references`, it is `run`, or else ./run, on a split of its store.
    With them and no `run`, it is a pretrained model. `decode` changes a run's search, such as
    `{"beam": 5}`.
    """
    return carry_out(request_of(EvaluateRequest, locals()))
