"""Training and evaluating a run. Each keyword is the flag of the same name, but for `--set`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tracecap.api.inputs import PathLike, Paths, decode_settings, optional_path, path_of, paths_of
from tracecap.api.report import write_report
from tracecap.api.scripts import sparing_the_script
from tracecap.errors import TracecapError, nearest
from tracecap.evaluation.evaluate import Evaluation
from tracecap.evaluation.results import Conditions
from tracecap.evaluation.validation import cider
from tracecap.model import trainer
from tracecap.model.preparation import Request
from tracecap.model.run import CHECKPOINTS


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
    run: PathLike = "run",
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
) -> dict[str, Any]:
    """Caption a split and score the captions. Returns what `evaluate --json` prints.

    `decode` changes the search, such as `{"beam": 5}`.
    """
    if checkpoint is not None and checkpoint not in CHECKPOINTS:
        raise TracecapError(
            f"There is no checkpoint '{checkpoint}'. {nearest(checkpoint, CHECKPOINTS)}"
        )
    conditions = Conditions(
        split, tau, reverse, decode_settings(decode), checkpoint, paths_of(instances)
    )
    evaluation = Evaluation.prepare(path_of(run), optional_path(store), conditions)
    result = evaluation.result(meteor, optional_path(spice))
    if html is not None:
        write_report(path_of(html), evaluation, result)
    return result.scores
