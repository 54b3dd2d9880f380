"""Captions for pictures that are in no store, with where each word looked."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from tracecap.model.caption import Caption, Word
from tracecap.model.config import Config
from tracecap.model.data.batch import Batch, collate
from tracecap.model.data.samples import Sample
from tracecap.model.decoding.search import search
from tracecap.model.networks.network import Network
from tracecap.model.text.vocabulary import Vocabulary
from tracecap.store.regions import Regions
from tracecap.store.sentences import sentence_numbers


@torch.inference_mode()
def caption_batch(
    model: Network,
    vocabulary: Vocabulary,
    config: Config,
    regions: Sequence[Regions],
    windows: Sequence[np.ndarray],
    device: torch.device,
) -> list[Caption]:
    """Search for the captions, then read them back through the model to see its attention."""
    boxes = [each.boxes for each in regions]
    features = pad_sequence([torch.tensor(each.features) for each in regions], True).to(device)

    def batch_of(texts: Sequence[list[int]]) -> Batch:
        samples = [*map(_sample, texts, windows)]
        batch = collate(samples, boxes, np.ones(len(boxes)), vocabulary.content, config.data)
        return batch.with_features(features).map(lambda tensor: tensor.to(device))

    generator = torch.Generator(device).manual_seed(config.decode.seed)
    scene = batch_of([[]] * len(boxes)).scene
    texts = search(model, scene, config.decode, config.data.max_tokens, generator, vocabulary)
    outputs, captions = model(batch_of(texts), attention=True), []
    for row, (tokens, trace) in enumerate(zip(texts, windows, strict=True)):
        attention = outputs.attention[row, : len(tokens), : len(boxes[row])].cpu().numpy()
        places: Sequence[int | None] = [None] * len(tokens)
        if len(trace) and outputs.places is None:
            places = place_words(boxes[row][attention.argmax(1)], vocabulary.content[tokens], trace)
        elif len(trace):
            clock = outputs.places[row, : len(tokens)]
            places = clock.clamp(max=len(trace) - 1).long().tolist()
        captions.append(_caption(vocabulary.words(tokens), places, boxes[row], attention))
    return captions


def _sample(tokens: list[int], windows: np.ndarray) -> Sample:
    zeros, unowned = np.zeros(len(tokens), int), np.full(len(windows), -1)
    return Sample(np.array(tokens, int), zeros, np.zeros(1, int), windows, unowned, None)


def _caption(
    texts: list[str], places: Sequence, boxes: np.ndarray, attention: np.ndarray
) -> Caption:
    rounded = boxes.astype(float).round(4).tolist()
    each = zip(texts, sentence_numbers(texts), attention.argmax(1).tolist(), places, strict=True)
    words = [Word(text, n, region, tuple(rounded[region]), at) for text, n, region, at in each]
    return Caption(words, boxes, attention / attention.sum(1, keepdims=True).clip(min=1e-30))


def place_words(boxes: np.ndarray, content: np.ndarray, windows: np.ndarray) -> list[int]:
    """Each word's window, never going back. boxes: (T, 4). content: (T,). windows: (M, 5).

    This is for a model without a clock. No loss trains its attention to windows, which lands
    anywhere. Guidance does train attention to regions, so a content word goes where the trace is
    in its region. The rest keep an even pace.
    """
    centres = (windows[:, :2] + windows[:, 2:4]) / 2
    inside = ((boxes[:, None, :2] < centres) & (centres < boxes[:, None, 2:])).all(-1)
    spoken, drawn = ((np.arange(count) + 0.5) / count for count in inside.shape)
    fit = (inside & content[:, None]) - np.abs(spoken[:, None] - drawn)
    for word in range(1, len(fit)):  # the best total with this word at each window
        fit[word] += np.maximum.accumulate(fit[word - 1])
    places = [len(windows) - 1]
    for totals in fit[::-1]:
        places.append(int(totals[: places[-1] + 1].argmax()))
    return places[:0:-1]
