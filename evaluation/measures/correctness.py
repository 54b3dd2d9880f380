"""Attention correctness (Liu et al. 2017): the share of attention inside the named object."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from tracecap.evaluation.measures.masks import coverage
from tracecap.evaluation.measures.objects import Objects
from tracecap.model.data.corpus import Corpus
from tracecap.model.data.dataset import Prepared
from tracecap.model.data.subword_shard import SubwordShard
from tracecap.store.features import read_boxes
from tracecap.store.tables import read_table


def share_inside(weights: np.ndarray, covered: np.ndarray) -> float:
    """weights: (tokens of a mention, N), at any scale. covered: (N,), each region's share inside.

    A token whose weights are all zero is passed over. NaN if every one is.
    """
    weights = weights[weights.sum(1) > 0].astype(float)
    return float(np.mean(weights @ covered / weights.sum(1))) if len(weights) else np.nan


def peaks(weights: np.ndarray) -> np.ndarray:
    """Each token's most attended regions alone, which sharpening or blurring it cannot change."""
    return weights * (weights == weights.max(1, keepdims=True))


def correctness(
    objects: Objects, corpus: Corpus, attended: Iterable[tuple[Prepared, np.ndarray]], reverse: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Sums and counts over each narrative's mentions, (4, narratives) each: of the model's
    attention, its peak, uniform attention, and the targets. Only classes that are there count."""

    @cache
    def covered(image: int, concept: int) -> np.ndarray:
        boxes = read_boxes(corpus.root, corpus.locations[image])
        return coverage(objects.mask(corpus.image_ids[image], concept), boxes)

    texts = dict(_words(corpus, reverse))
    sums, counts = np.zeros((4, len(corpus))), np.zeros((4, len(corpus)), int)
    for (batch, members), attention in attended:
        targets = batch.scores.float().cpu().numpy()
        for row, member in enumerate(members):
            image = int(corpus.narratives["image"][member])
            name = corpus.image_ids[image]
            words, places = texts[member]
            for start, stop, concept in objects.mentions(name, words):
                if places[stop - 1] + 1 < attention.shape[1] and concept in objects.present(name):
                    inside = covered(image, concept)
                    span = row, places[start:stop], slice(len(inside))
                    seen = attention[span]
                    kinds = seen, peaks(seen), np.ones_like(seen), targets[span]
                    shares = np.array([share_inside(weights, inside) for weights in kinds])
                    sums[:, member] += np.nan_to_num(shares)
                    counts[:, member] += ~np.isnan(shares)
    return sums, counts


def _words(corpus: Corpus, reverse: bool) -> Iterator[tuple[int, tuple[list[str], np.ndarray]]]:
    """Each narrative's words as the store has them, since a vocabulary may lack a class's word.

    With them, each one's place among the model's tokens. In subwords, that of its first.
    """
    for shard in np.unique(corpus.narratives["shard"]):
        members = np.flatnonzero(corpus.narratives["shard"] == shard)
        numbers, samples = corpus.narratives["row"][members], corpus.read_shard(shard)
        rows = read_table(corpus.shards[shard][0]).take(numbers).to_pylist()
        for member, number, row in zip(members.tolist(), numbers.tolist(), rows, strict=True):
            sentence = np.take(row["utterance_sentence"], row["token_utterance"])
            order, places = np.argsort(-sentence * reverse, kind="stable"), np.arange(len(sentence))
            if isinstance(samples, SubwordShard):
                order, places = np.unique(samples.spelt(number)[1], return_index=True)
                order, places = order[order >= 0], places[order >= 0]
            yield member, ([row["tokens"][place] for place in order], places)
