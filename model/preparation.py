"""From a request to train, to a run and the narratives that it will learn from."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from tracecap.errors import TracecapError
from tracecap.model.config import Config
from tracecap.model.corpus import Corpus
from tracecap.model.loopcag import LoopCAG
from tracecap.model.matching import check_resumable, identify
from tracecap.model.run import LOG, RECORD, Record, Run
from tracecap.model.vocabulary import SPECIAL, Vocabulary
from tracecap.store.reader import Store
from tracecap.store.tables import read_table
from tracecap.store.tau import milliseconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    store: Path
    folder: Path
    preset: str
    config: Config
    tau: float | None = None
    features: str | None = None
    """None, here and for `tau`: the run's own if it exists, or else the store's latest."""


@dataclass(frozen=True)
class Job:
    run: Run
    store: Store
    training: Corpus
    held_out: Corpus


def prepare(request: Request) -> Job:
    """Check all that can be checked. Nothing is written."""
    store, config, saved = Store(request.store), request.config, saved_run(request.folder)
    vocabulary = _vocabulary(store, config)
    if request.tau is not None:
        tau_ms = milliseconds(request.tau)
    else:
        tau_ms = saved.record.tau_ms if saved else store.output("windows").params["tau_ms"]
    features = store.features(request.features or (saved.record.features.name if saved else None))
    corpus = Corpus.open(
        store, "train", features, tau_ms, vocabulary, targets=config.loss.guidance > 0
    )
    _check_traces(corpus, config)
    identity, data = identify(store, features, corpus)
    record = Record(
        preset=request.preset,
        config=config,
        tau_ms=tau_ms,
        features=identity,
        store=str(store.root),
        home=str(request.folder.absolute()),
        data=data,
    )
    run = Run(request.folder, record, vocabulary)
    if saved:
        check_resumable(saved, run)
    return Job(run, store, *corpus.hold_out(config.data.holdout))


def saved_run(folder: Path) -> Run | None:
    """The run in `folder`, if it has got as far as a checkpoint and so has something to lose."""
    checkpoints = any(folder.glob("*.safetensors"))
    if (folder / RECORD).exists():
        return Run.open(folder) if checkpoints else None
    if checkpoints or (folder / LOG).exists():
        raise TracecapError(f"{folder} holds other files and is not a run. Name a new folder.")
    return None


def checkpoint_bytes(config: Config) -> int:
    """Roughly what a run takes on disk: weights and two moments, and the best weights."""
    with torch.device("meta"):
        model = LoopCAG(config, feature_width=2048, vocabulary_size=10_000)
    return 4 * 4 * sum(parameter.numel() for parameter in model.parameters())


def _vocabulary(store: Store, config: Config) -> Vocabulary:
    store.catalog("train")  # explains a store without a training split
    table = read_table(store.paths("vocabulary")[0])
    counts = zip(table["token"].to_pylist(), table["count"].to_pylist(), strict=True)
    vocabulary = Vocabulary.from_counts(counts, config.data.min_count)
    if len(vocabulary) == len(SPECIAL):
        raise TracecapError(
            f"No word occurs {config.data.min_count} times in the training split of {store.root}. "
            "Lower data.min_count."
        )
    return vocabulary


def _check_traces(corpus: Corpus, config: Config) -> None:
    windows, tokens = corpus.narratives["windows"], corpus.narratives["tokens"]
    if not windows.any() and config.model.trace:
        raise TracecapError(
            f"The training narratives in {corpus.root} have captions but no traces, and this model "
            "reads a trace. Train it without one, with --set model.trace=false, or build from "
            "files that have `traces` and `timed_caption`."
        )
    if not windows.any() and config.loss.guidance:
        log.warning("No narrative has a trace, so attention guidance has nothing to teach.")
    if cut := np.sum((tokens >= config.data.max_tokens) | (windows > config.data.max_windows)):
        log.warning(f"{cut:,} narratives are cut short by data.max_tokens or data.max_windows.")
