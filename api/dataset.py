"""A split of a store as a PyTorch dataset, for a model of one's own.

T tokens, N regions, M trace windows, D the features' width.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from tracecap.api.inputs import PathLike
from tracecap.errors import TracecapError, nearest
from tracecap.evaluation.splits import HOLDOUT
from tracecap.files.patterns import typed_path
from tracecap.model.config import Config
from tracecap.model.data.corpus import Corpus, word_counts
from tracecap.model.data.samples import Sample
from tracecap.model.decoding.inference import references
from tracecap.model.run import Run
from tracecap.model.text.vocabulary import Vocabulary
from tracecap.model.training.compatibility import features_for
from tracecap.model.training.request import TrainRequest
from tracecap.store.features import read_boxes, read_features
from tracecap.store.reader import Store
from tracecap.store.tau import milliseconds

_SOURCES = ("auto", "trace", "gradcam")
_MASKS = {"region_mask": "boxes", "token_mask": "tokens", "window_mask": "windows"}


class StoreDataset(Dataset[dict[str, Any]]):
    """One item for each narrative, or each plain caption, whose image has features.

    Features are read from disk as they are asked for. The rest is held in memory, so that any
    order is as fast as any other.

    `tau` and `features` default to those built last. `targets` is "trace", "gradcam", None for
    none, or "auto" for those built last. Words that the training split has fewer than `min_count`
    times are `<unknown>`.

    The split "holdout" is the training images that `run` held out, as for `evaluate`. Without
    `run`, it is ./run's if that is of this store, or else those that any run holds out by default.
    "train" includes them, unless `run` is named.
    """

    def __init__(
        self,
        store: PathLike = "store",
        split: str = "train",
        *,
        tau: float | None = None,
        features: str | None = None,
        targets: str | None = "auto",
        min_count: int = 1,
        run: PathLike | None = None,
    ) -> None:
        self._store = opened = Store(typed_path(store))  # while it is open, `prune` removes nothing
        held_out = split == HOLDOUT and all(s.split != HOLDOUT for s in opened.manifest.sources)
        trained = Run.open(typed_path(run)) if run is not None else None
        trained = trained or (_usual_run(opened) if held_out else None)
        chosen = (
            features_for(trained, opened) if trained and not features else opened.features(features)
        )
        vocabulary = Vocabulary.from_counts(word_counts(opened), min_count)
        tau_ms = opened.output("windows").params["tau_ms"] if tau is None else milliseconds(tau)
        source = _source(opened, chosen.name, targets)
        split = "train" if held_out else split
        self._corpus = Corpus.open(opened, split, chosen, tau_ms, vocabulary, targets=source)
        if split == "train" and (held_out or trained):
            self._corpus = _part(self._corpus, trained, held_out)
        self._captions = references(opened, self._corpus)
        numbers = np.unique(self._corpus.narratives["shard"]).tolist()
        self._shards = {number: self._corpus.read_shard(number) for number in numbers}
        self.vocabulary: list[str] = vocabulary.tokens
        """Each token by its id. The first four are <pad>, <start>, <end> and <unknown>."""
        self.feature_width: int = chosen.width

    def __len__(self) -> int:
        return len(self._corpus)

    def __getitem__(self, index: int) -> dict[str, Any]:
        corpus, narrative = self._corpus, self._corpus.narratives[index]
        sample = self._shards[narrative["shard"]][int(narrative["row"])]
        location = corpus.locations[narrative["image"]]
        features = np.empty((location.regions, self.feature_width), np.float16)
        read_features(corpus.root, location, features)
        targets = _targets(sample, location.regions)
        return {
            "image_id": corpus.image_ids[narrative["image"]],
            "annotator_id": int(narrative["annotator"]),
            "caption": self._captions[index],
            "features": torch.from_numpy(features),
            "boxes": torch.from_numpy(read_boxes(corpus.root, location)),
            "tokens": _long(sample.tokens),
            "token_sentence": _long(sample.utterance_sentence[sample.token_utterance]),
            "windows": torch.tensor(sample.windows),
            "window_sentence": _long(sample.window_sentence),
            "targets": torch.from_numpy(np.nan_to_num(targets)),
            "target_mask": torch.from_numpy(~np.isnan(targets[:, 0])),
        }

    def __getstate__(self) -> dict[str, Any]:
        """An open file cannot go to a worker, and this process's keeps the store whole."""
        return {name: value for name, value in vars(self).items() if name != "_store"}

    @staticmethod
    def collate(items: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """A DataLoader's `collate_fn`: tensors padded and stacked, and the rest in lists.

        It adds `region_mask`, `token_mask` and `window_mask`, which are true except at padding.
        """
        batch: dict[str, Any] = {key: [item[key] for item in items] for key in items[0]}
        for mask, key in _MASKS.items():
            batch[mask] = [torch.ones(len(each), dtype=torch.bool) for each in batch[key]]
        regions = max(map(len, batch["boxes"]))
        batch["targets"] = [
            torch.nn.functional.pad(each, (0, regions - each.shape[1])) for each in batch["targets"]
        ]
        for key, values in batch.items():
            if isinstance(values[0], torch.Tensor):
                batch[key] = pad_sequence(values, True, -1 if key.endswith("_sentence") else 0)
        return batch


def _usual_run(store: Store) -> Run | None:
    if not (TrainRequest.run / "run.json").is_file():
        return None
    run = Run.open(TrainRequest.run)
    is_own = not run.exported and run.store.exists() and run.store.samefile(store.root)
    return run if is_own else None


def _part(corpus: Corpus, run: Run | None, held_out: bool) -> Corpus:
    """The training split as the trainer divides it."""
    data = (run.record.config if run else Config()).data
    rest, held = corpus.hold_out(share := data.holdout, data.max_holdout)
    if held_out and len(held) == 0:
        raise TracecapError(
            f"No image of {corpus.root} is held out (data.holdout is {share:g}). Name a split of "
            "the store, or a `run` that was trained with a larger data.holdout."
        )
    return held if held_out else rest


def _source(store: Store, features: str, targets: str | None) -> str | None:
    if targets is not None and targets not in _SOURCES:
        raise TracecapError(f"There are no targets '{targets}'. {nearest(str(targets), _SOURCES)}")
    if targets != "auto":
        return targets
    latest = store.manifest.find("targets", features=features)
    return latest.params["source"] if latest else None


def _targets(sample: Sample, regions: int) -> np.ndarray:
    """(T, N) float32, NaN for a token that has no target."""
    if sample.scores is None:
        return np.full((len(sample.tokens), regions), np.nan, np.float32)
    scores = sample.token_scores().astype(np.float32)
    # A Grad-CAM map is given as the store holds it, summing to 1.
    return scores if sample.token_target is None else scores / scores.sum(1, keepdims=True)


def _long(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(values.astype(np.int64))
