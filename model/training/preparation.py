"""From a request to train, to a run and the narratives that it will learn from."""

import logging
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from tracecap.errors import TracecapError
from tracecap.files.digests import file_digest
from tracecap.model.base import Base
from tracecap.model.config import Config
from tracecap.model.data.corpus import Corpus, word_counts
from tracecap.model.families.registry import DEFAULT_PRESET, checked, family_named, preset
from tracecap.model.run import CHECKPOINTS, FORMAT, LOG, RECORD, Record, Run
from tracecap.model.text.vocabulary import END, SPECIAL, UNKNOWN, Vocabulary
from tracecap.model.training.compatibility import check_resumable, identify
from tracecap.model.training.fine_tuning import check_inheritable, fine_tuning_config
from tracecap.model.training.request import TrainRequest
from tracecap.store.reader import Store
from tracecap.store.tau import milliseconds

STARTING = ".starting"
"""In a run's folder until its first `last` checkpoint, which a kill may part from the others."""
_ADDED = ("model.pace", "model.pointing")  # to presets since a release: a run keeps its own
_MOST_EPOCHS = 3  # for adapters, which soon know a small collection by heart
_LIBRARIES = ("torch", "transformers", "peft", "safetensors")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    run: Run
    store: Store
    training: Corpus
    held_out: Corpus
    parent: Run | None = None

    def token_counts(self) -> np.ndarray:
        """How often each token of the run's vocabulary occurs in the training split."""
        seen = word_counts(self.store)
        counts = np.array([seen.pop(token, 0) for token in self.run.vocabulary.tokens])
        counts[END], counts[UNKNOWN] = len(self.training), sum(seen.values())
        return counts


def configure(request: TrainRequest) -> tuple[str, Config]:
    """The preset's name, and every setting."""
    name, init_from = request.preset, request.init_from
    if not name and (orphan := _orphan(saved_run(request.run), init_from)):
        name, config = orphan.record.preset, orphan.record.config
    elif init_from and not name:
        parent = Run.open(init_from).record
        name, config = parent.preset, fine_tuning_config(parent.config)
    else:
        config = preset(name := name or DEFAULT_PRESET)
        if saved := saved_run(request.run):
            config = config.changed({key: saved.record.config.flat()[key] for key in _ADDED})
    return name, checked(config.changed(request.changes))


def prepare(request: TrainRequest) -> Job:
    """Check all that can be checked. Nothing is written."""
    preset_name, config = configure(request)
    store, saved = Store(request.store), saved_run(request.run)
    orphan = _orphan(saved, request.init_from)
    parent = Run.open(request.init_from) if request.init_from and not orphan else None
    _check_whole(saved, parent)
    family = family_named(config.model.family)
    words = None if family.adapt else _vocabulary(store, config, orphan or parent)
    tau_ms, name = _usual(store, saved, parent)
    tau_ms = tau_ms if request.tau is None else milliseconds(request.tau)
    features = store.features(request.features or name)
    base = Base.of(store, features) if family.adapt else None
    if config.data.source == "auto":
        known = saved.record.config.data.source if saved else None
        config = config.changed({"data.source": known or _source(store, features.name, config)})
    inherits = (
        parent and not request.preset and parent.record.config.data.source == config.data.source
    )
    if not (orphan or inherits):
        given = {key: value for key, value in request.changes.items() if key != "data.source"}
        config = config.changed({**family.for_targets.get(config.data.source, {}), **given})
    targets = config.data.source if config.needs_targets else None
    corpus = Corpus.open(store, "train", features, tau_ms, Vocabulary(SPECIAL), targets=targets)
    if not base:  # which is steered without having seen a trace, and is cut short by design
        _check_traces(corpus, config, inherited=parent is not None)
    elif not (orphan or "train.steps" in request.changes):
        most = -(-_MOST_EPOCHS * len(corpus) // config.train.batch_size)
        config = config.changed({"train.steps": min(config.train.steps, most)})
    identity, data = identify(store, features, corpus)
    inherited = orphan.record.parent if orphan else None
    record = Record(
        format=FORMAT if base else 1,
        preset=preset_name,
        config=config,
        tau_ms=tau_ms,
        features=identity,
        store=str(store.root),
        home=str(request.run.absolute()),
        data=data,
        parent=file_digest(parent.saved_checkpoint()) if parent else inherited,
        base=base,
        libraries={name: version(name) for name in _LIBRARIES} if base else {},
    )
    run = Run(request.run, record, words)
    if parent:
        check_inheritable(parent, run)
    if saved:
        check_resumable(saved, run)
    corpus = replace(corpus, vocabulary=run.vocabulary)
    if base:
        _check_teachable(corpus)
    return Job(run, store, *corpus.hold_out(config.data.holdout, config.data.max_holdout), parent)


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
    if (network := family_named(config.model.family).network) is None:
        return 4 * 4 * 250_000 * config.model.rank  # the default base's adapters
    with torch.device("meta"):
        model = network(config, 2048, 10_000)
    return 4 * 4 * sum(parameter.numel() for parameter in model.parameters())


def _orphan(saved: Run | None, init_from: Path | None) -> Run | None:
    """The saved run, if it is a fine-tuned one whose parent is gone. It no longer needs that."""
    gone = init_from is None or not (init_from / RECORD).exists()
    return saved if saved and saved.record.parent and gone else None


def _check_whole(saved: Run | None, parent: Run | None) -> None:
    """Nothing is built on a damaged checkpoint, and none is overwritten for want of another."""
    if parent:
        parent.read(None)
    if saved is None:
        return
    kept = [name for name in CHECKPOINTS if saved.path(name).exists()]
    for name in kept:
        saved.read(name)
    if kept and "last" not in kept and not (saved.folder / STARTING).exists():
        raise TracecapError(
            f"{saved.path('last')} is missing, and starting again would overwrite "
            f"{saved.path(kept[0])}. Restore it, or name a new --run: to go on from the best "
            f"weights there, add --init-from {saved.folder}."
        )


def _usual(store: Store, saved: Run | None, parent: Run | None) -> tuple[int, str | None]:
    """The τ and the features to take, unless the request names others."""
    if saved:
        return saved.record.tau_ms, saved.record.features.name
    tau_ms, name = store.output("windows").params["tau_ms"], None
    if parent and store.manifest.find("windows", tau_ms=parent.record.tau_ms):
        tau_ms = parent.record.tau_ms
    if parent and store.manifest.feature_set(parent.record.features.name):
        name = parent.record.features.name
    return tau_ms, name


def _source(store: Store, features: str, config: Config) -> str:
    """The targets that the model's family prefers, unless the store has only the other kind."""
    sources = [family_named(config.model.family).targets, "trace", "gradcam"]
    built = [s for s in sources if store.manifest.find("targets", source=s, features=features)]
    if not store.traced().counts.get("with a trace") and "gradcam" in built:
        return "gradcam"
    return (built or sources)[0]


def _vocabulary(store: Store, config: Config, parent: Run | None) -> Vocabulary:
    vocabulary = Vocabulary.from_counts(word_counts(store), config.data.min_count)
    if parent and parent.words:
        vocabulary = Vocabulary([*dict.fromkeys(parent.words.tokens + vocabulary.tokens)])
    if len(vocabulary) == len(SPECIAL):
        raise TracecapError(
            f"No word occurs {config.data.min_count} times in the training split of {store.root}. "
            "Lower data.min_count."
        )
    return vocabulary


def _check_teachable(corpus: Corpus) -> None:
    """By the first narratives of the first shard."""
    shard = corpus.narratives["shard"][0]
    rows = corpus.narratives["row"][corpus.narratives["shard"] == shard][:1000].tolist()
    samples = corpus.read_shard(shard)
    empty = sum(len(samples[row].tokens) == 0 for row in rows)
    why = "Names, years and what is not English are left out, and capitals are taken for names."
    if empty == len(corpus):
        raise TracecapError(f"No training caption in {corpus.root} has anything to teach. {why}")
    if empty:
        log.warning(f"{empty:,} of the first {len(rows):,} captions have nothing to teach. {why}")


def _check_traces(corpus: Corpus, config: Config, *, inherited: bool) -> None:
    windows, tokens = corpus.narratives["windows"], corpus.narratives["tokens"]
    if not windows.any() and config.model.trace:
        other = "" if inherited else "--preset attention-penalty or "
        raise TracecapError(
            f"The training narratives in {corpus.root} have captions but no traces, and this model "
            f"reads a trace. Train with {other}--set model.trace=false, or "
            "build from files that have `traces` and `timed_caption`."
        )
    if not windows.any() and config.needs_targets and config.data.source == "trace":
        log.warning("No narrative has a trace, so trace targets have nothing to teach.")
    too_long = (windows > config.data.max_windows) & config.model.trace
    if cut := np.sum((tokens >= config.data.max_tokens) | too_long):
        log.warning(f"{cut:,} narratives are cut short by data.max_tokens or data.max_windows.")
