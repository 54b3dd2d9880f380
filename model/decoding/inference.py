"""A trained model over a whole corpus: its losses, and its captions."""

from collections.abc import Iterator

import numpy as np
import torch

from tracecap.model.config import Config
from tracecap.model.data.corpus import Corpus
from tracecap.model.data.dataset import Batches, Prepared
from tracecap.model.data.loader import stream
from tracecap.model.data.order import evaluation_batches
from tracecap.model.decoding.search import search
from tracecap.model.devices import Compute
from tracecap.model.losses.criterion import Criterion
from tracecap.model.networks.network import Network
from tracecap.model.text.vocabulary import detokenize
from tracecap.store.reader import Store
from tracecap.store.tables import read_table

_ROWS = 128  # narratives times beams
_LOGITS = 2_000_000  # those rows times the vocabulary


def each_batch(corpus: Corpus, config: Config, compute: Compute) -> Iterator[Prepared]:
    rows = min(_ROWS, _LOGITS // len(corpus.vocabulary))
    order = evaluation_batches(corpus.narratives, max(1, rows // config.decode.beam))
    return stream(Batches(corpus, config, order), range(len(order)), compute.device)


@torch.inference_mode()
def mean_losses(
    model: Network, criterion: Criterion, corpus: Corpus, config: Config, compute: Compute
) -> dict[str, float]:
    sums: dict[str, float] = {}
    for batch, _ in each_batch(corpus, config, compute):
        with compute.autocast():
            for name, loss in criterion(model(batch), batch).items():
                sums[name] = sums.get(name, 0.0) + loss.item()
    return sums


def each_caption(
    model: Network, corpus: Corpus, config: Config, compute: Compute
) -> Iterator[tuple[int, str]]:
    """Each narrative's place in the corpus, and the model's caption for its picture and trace."""
    generator = torch.Generator(compute.device).manual_seed(config.decode.seed)
    longest, vocabulary = config.data.max_tokens, corpus.vocabulary
    for batch, members in each_batch(corpus, config, compute):
        with compute.autocast():
            found = search(model, batch.scene, config.decode, longest, generator, vocabulary)
        for member, scene in zip(members, batch.scene_of.tolist(), strict=True):
            yield member, detokenize(vocabulary.words(found[scene]))


def caption_groups(corpus: Corpus) -> list[list[int]]:
    """The narratives that one caption is scored against: a trace's own, or else all an image's."""
    if corpus.narratives["windows"].any():
        return [[member] for member in range(len(corpus))]
    groups: dict[int, list[int]] = {}
    for member, image in enumerate(corpus.narratives["image"].tolist()):
        groups.setdefault(image, []).append(member)
    return list(groups.values())


def references(store: Store, corpus: Corpus, reverse: bool = False) -> list[str]:
    """Each narrative's own caption; with `reverse`, its sentences from last to first."""
    captions = [""] * len(corpus)
    narratives, sentences = store.paths("narratives"), store.paths("sentences")
    for shard in np.unique(corpus.narratives["shard"]):
        members = np.flatnonzero(corpus.narratives["shard"] == shard)
        rows = corpus.narratives["row"][members]
        column = "utterances" if reverse else "caption"
        texts = read_table(narratives[shard], column)[0].take(rows).to_pylist()
        if reverse:
            owners = read_table(sentences[shard], "utterance_sentence")[0].take(rows).to_pylist()
            texts = list(map(_last_first, texts, owners))
        for member, text in zip(members, texts, strict=True):
            captions[member] = text
    return captions


def _last_first(utterances: list[str], sentence_of: list[int]) -> str:
    order = sorted(range(len(utterances)), key=lambda utterance: -sentence_of[utterance])
    return " ".join(utterances[utterance] for utterance in order)
