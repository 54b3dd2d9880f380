"""The narratives that `--split` names: a split of the store, or those that a run held out."""

from __future__ import annotations

from tracecap.errors import TracecapError
from tracecap.model.corpus import Corpus
from tracecap.model.matching import identify
from tracecap.model.run import Run
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store

HOLDOUT = "holdout"


def open_split(
    run: Run, store: Store, features: FeatureSet, split: str, tau_ms: int
) -> tuple[Corpus, list[str]]:
    """The corpus, and what a reader of its scores should know."""
    held_out = split == HOLDOUT and all(each.split != HOLDOUT for each in store.manifest.sources)
    stored = "train" if held_out else split
    corpus = Corpus.open(store, stored, features, tau_ms, run.vocabulary, targets=True)
    if held_out:
        return _held_out(run, store, features, corpus)
    missing = len(store.catalog(split)) - len(corpus)
    left_out = f"{missing:,} narratives are left out, as their images have no features."
    return corpus, [left_out] if missing else []


def _held_out(
    run: Run, store: Store, features: FeatureSet, training: Corpus
) -> tuple[Corpus, list[str]]:
    share = run.record.config.data.holdout
    _, corpus = training.hold_out(share)
    if len(corpus) == 0:
        raise TracecapError(
            f"{run.folder} held out no image (data.holdout is {share:g}). Name a split of the "
            "store with --split, or train with a larger data.holdout."
        )
    if identify(store, features, training)[1] == run.record.data:
        return corpus, []
    return corpus, [
        "The store's training split is not the one that the run was trained on, so the run may "
        "have learnt from some of these images."
    ]
