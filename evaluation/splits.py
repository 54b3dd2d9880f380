"""The narratives that `--split` names: a split of the store, or those that a run held out."""

from dataclasses import dataclass
from functools import cache, cached_property

from tracecap.errors import TracecapError
from tracecap.model.data.corpus import Corpus
from tracecap.model.run import Run
from tracecap.model.training.compatibility import identify
from tracecap.pipeline.readers.annotations.traces import Trace
from tracecap.store.manifest import FeatureSet
from tracecap.store.ragged import Ragged
from tracecap.store.reader import Store
from tracecap.store.tables import read_table

HOLDOUT = "holdout"


@dataclass(frozen=True)
class Split:
    run: Run
    store: Store
    features: FeatureSet
    name: str
    tau_ms: int

    @cached_property
    def corpus(self) -> Corpus:
        """Without targets, which captioning does not need."""
        return self._open(None)

    def has_targets(self, source: str) -> bool:
        output = self.store.manifest.find("targets", source=source, features=self.features.name)
        return output is not None and not self.store.manifest.is_stale(output)

    def with_targets(self, source: str) -> Corpus:
        """The same narratives in the same order, with targets if the store has them."""
        return self._open(source) if self.has_targets(source) else self.corpus

    def caveats(self) -> list[str]:
        if not self._is_held_out:
            missing = len(self.store.catalog(self.name)) - len(self.corpus)
            left_out = f"{missing:,} narratives are left out, as their images have no features."
            return [left_out] if missing else []
        if identify(self.store, self.features, self._whole(None))[1] == self.run.record.data:
            return []
        return [
            "The store's training split is not the one that the run was trained on, so the run may "
            "have learnt from some of these images."
        ]

    @property
    def _is_held_out(self) -> bool:
        return self.name == HOLDOUT and all(s.split != HOLDOUT for s in self.store.manifest.sources)

    def _whole(self, targets: str | None) -> Corpus:
        split, vocabulary = "train" if self._is_held_out else self.name, self.run.vocabulary
        return Corpus.open(
            self.store, split, self.features, self.tau_ms, vocabulary, targets=targets
        )

    def _open(self, targets: str | None) -> Corpus:
        if not self._is_held_out:
            return self._whole(targets)
        share = self.run.record.config.data.holdout
        _, corpus = self._whole(targets).hold_out(share, self.run.record.config.data.max_holdout)
        if len(corpus) == 0:
            raise TracecapError(
                f"{self.run.folder} held out no image (data.holdout is {share:g}). Name a split of "
                "the store with --split, or train with a larger data.holdout."
            )
        return corpus


def traces_of(corpus: Corpus) -> list[tuple[str, Trace | None]]:
    """Each narrative's image id, and its trace if it has one."""

    @cache
    def points(shard: int) -> list[Ragged]:
        table = read_table(corpus.timings[shard][0], "x", "y", "t")
        return [Ragged.of_arrow(column.chunk(0)) for column in table.columns]

    places = corpus.narratives[["image", "shard", "row", "windows"]].tolist()
    return [
        (corpus.image_ids[image], Trace(*(c.row(row) for c in points(shard))) if windows else None)
        for image, shard, row, windows in places
    ]
