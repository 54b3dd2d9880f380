"""Training a run, and evaluating. Each keyword is the flag of the same name, but for `--set`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracecap.api.captioner import load
from tracecap.api.inputs import PathLike, Paths, decode_settings, optional_path, path_of, paths_of
from tracecap.api.model_evaluation import (
    References,
    evaluate_on_photographs,
    folders_of,
    references_in,
    references_of,
)
from tracecap.api.report import write_report
from tracecap.api.scripts import sparing_the_script
from tracecap.errors import TracecapError, nearest
from tracecap.evaluation.evaluate import Evaluation
from tracecap.evaluation.metrics.validation import cider
from tracecap.evaluation.results import Conditions
from tracecap.model.run import CHECKPOINTS
from tracecap.model.training import trainer
from tracecap.model.training.preparation import Request
from tracecap.pipeline.stages.windows import cut_windows
from tracecap.store.reader import Store


def train(
    *,
    store: PathLike = "store",
    run: PathLike = "run",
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
    request = Request.of(
        path_of(store),
        path_of(run),
        preset,
        training_changes(settings, steps, seed),
        tau,
        features,
        optional_path(init_from),
    )
    with sparing_the_script():
        trainer.train(request, cider)


def training_changes(
    settings: Mapping[str, object] | None, steps: int | None, seed: int | None
) -> dict[str, object]:
    short = {"train.steps": steps, "train.seed": seed}
    return {**(settings or {}), **{key: value for key, value in short.items() if value is not None}}


def evaluate(
    *,
    run: PathLike | None = None,
    model: PathLike | None = None,
    images: Paths = (),
    references: PathLike | None = None,
    store: PathLike | None = None,
    split: str = "val",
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
    if run is not None and model is not None:
        raise TracecapError("Give --run or --model, and not both.")
    if model is not None or images or references is not None:
        why = "is for a run on a split of its store, and not for photographs"
        _refuse(why, tau=tau, reverse=reverse or None, checkpoint=checkpoint, html=html)
        folders, wanted = _photographs(images, references, store, split)
        return evaluate_on_photographs(
            lambda: load(run, model=model, decode=decode or None),
            folders,
            wanted,
            paths_of(instances),
            meteor=meteor,
            spice=optional_path(spice),
            save=optional_path(save),
        )
    _refuse("goes with --images. A run keeps its captions in its `evaluations` folder", save=save)
    if checkpoint is not None and checkpoint not in CHECKPOINTS:
        raise TracecapError(
            f"There is no checkpoint '{checkpoint}'. {nearest(checkpoint, CHECKPOINTS)}"
        )
    conditions = Conditions(
        split, tau, reverse, decode_settings(decode), checkpoint, paths_of(instances)
    )
    folder = path_of("run" if run is None else run)
    evaluation = Evaluation.prepare(folder, optional_path(store), conditions, cut_windows)
    result = evaluation.result(meteor, optional_path(spice))
    if html is not None:
        write_report(path_of(html), evaluation, result)
    return result.scores


def _photographs(
    images: Paths, references: PathLike | None, root: PathLike | None, split: str
) -> tuple[list[Path], References | None]:
    """The folders, and any references. A store stands in for both."""
    given = None if references is None else references_in(path_of(references))
    if images:
        why = "stands in for --images and --references, so it does not go with --images"
        _refuse(why, store=root, split=None if split == "val" else split)
        return paths_of(images), given
    if root is None:
        raise TracecapError("Give the photographs to caption, with --images DIR or --store DIR.")
    store = Store(path_of(root))
    return folders_of(store), given or references_of(store, split)


def _refuse(why: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None:
            raise TracecapError(f"--{name} {why}.")
