"""Self-critical training (Rennie et al. 2017): sample captions, and learn from the better ones.

A sample's baseline is the mean reward of the others for its scene (Luo 2020), which saves a greedy
pass. Samples join the batch as extra captions, so the usual step learns from them, and the other
losses go on holding the model to its references.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from pyarrow.parquet import write_table

from tracecap.files.atomic import atomic
from tracecap.model.config import Config, DecodeConfig
from tracecap.model.data.batch import Batch
from tracecap.model.data.corpus import Corpus
from tracecap.model.decoding.inference import caption_groups
from tracecap.model.decoding.search import search
from tracecap.model.losses.cider import Frequencies, cider
from tracecap.model.networks.network import Network
from tracecap.model.text.vocabulary import END, PAD
from tracecap.model.text.word_order import in_order
from tracecap.store.tables import read_table

FREQUENCIES = "frequencies.parquet"
_SAMPLING = DecodeConfig(temperature=1)
_SLACK = 10  # tokens


class SelfCriticalSampler:
    """The reward is CIDEr-D with punctuation and the end token counted as words. Without them it
    pays to stop in mid-phrase, on "and a"."""

    def __init__(self, corpus: Corpus, config: Config, folder: Path) -> None:
        texts = [np.append(tokens, END) for tokens in corpus.texts()]
        groups = caption_groups(corpus)
        documents = [[texts[member] for member in group] for group in groups]
        self.references = {
            member: each for group, each in zip(groups, documents, strict=True) for member in group
        }
        self.content = corpus.vocabulary.content
        self.config, self._path, self._documents = config, folder / FREQUENCIES, documents

    @cached_property
    def frequencies(self) -> Frequencies:
        """Counted once, and kept in the run's folder, which by now is sure to be this run's."""
        if not self._path.exists():
            counted = Frequencies.count(self._documents)
            with atomic(self._path) as temporary:
                write_table(pa.table({"gram": counted.grams, "count": counted.counts}), temporary)
        grams, counts = (each.to_numpy() for each in read_table(self._path, "gram", "count"))
        return Frequencies(grams, counts, len(self._documents))

    def with_samples(
        self, model: Network, batch: Batch, members: Sequence[int]
    ) -> tuple[Batch, torch.Tensor]:
        """The batch with more captions for each scene, and its share of the reward."""
        count = self.config.train.self_critical_samples
        scenes, (texts, scene_of) = len(batch.scene.boxes), self._sample(model, batch)
        rewards = [
            self._rewards(texts[scene * count :][:count], references)
            for scene, references in enumerate(self._references(batch, members))
        ]
        weight = batch.weight.new_zeros(scenes).index_add(0, batch.scene_of, batch.weight)
        shares = weight[:, None] / count * weight.new_tensor(rewards)
        advantage = shares - (shares.sum(1, keepdim=True) - shares) / (count - 1)
        return batch.with_samples(texts, scene_of, advantage.flatten()), shares.sum()

    def with_longest_samples(self, model: Network, batch: Batch) -> Batch:
        """The most that `with_samples` could return, to find out whether that fits in memory."""
        texts, scene_of = self._sample(model, batch)
        longest = [np.resize(text, self._longest(batch)) for text in texts]
        return batch.with_samples(longest, scene_of, batch.weight.new_zeros(len(texts)))

    def _sample(self, model: Network, batch: Batch) -> tuple[list[np.ndarray], torch.Tensor]:
        """Captions, and each one's scene."""
        scenes = torch.arange(len(batch.scene.boxes), device=batch.tokens.device)
        scene_of = scenes.repeat_interleave(self.config.train.self_critical_samples)
        model.eval()
        texts = [
            np.array([*caption, END])
            for part in scene_of.chunk(self.config.train.accumulate)
            for caption in search(model, batch.scene.rows(part), _SAMPLING, self._longest(batch))
        ]
        model.train()
        return texts, scene_of

    def _longest(self, batch: Batch) -> int:
        """A few samples would run on and on, for no reward, and the rest be padded to match."""
        return min(self.config.data.max_tokens, batch.tokens.shape[1] * 5 // 4 + _SLACK)

    def _references(self, batch: Batch, members: Sequence[int]) -> list[list[np.ndarray]]:
        """Each scene's. A lone one is taken from the batch, where its sentences may have moved."""
        rows, found = batch.tokens.cpu().numpy(), {}
        for scene, member, row in zip(batch.scene_of.tolist(), members, rows, strict=True):
            texts = self.references[member]
            found[scene] = texts if len(texts) > 1 else [row[row != PAD]]
        return list(found.values())

    def _rewards(self, texts: list[np.ndarray], references: list[np.ndarray]) -> list[float]:
        wanted = [self.frequencies.vector(text) for text in references]
        rewards = np.array([cider(self.frequencies.vector(text), wanted) for text in texts])
        if weight := self.config.train.order_reward:
            spoken, *said = (text[self.content[text]].tolist() for text in [references[0], *texts])
            orders = np.array([in_order(words, spoken) for words in said])
            if (known := ~np.isnan(orders)).any():  # the others are neither helped nor hurt
                rewards[known] += weight * (orders[known] - orders[known].mean())
        return rewards.tolist()
