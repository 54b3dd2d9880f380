"""One picture's caption, and where each of its words looked."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch

from tracecap.model.batch import collate
from tracecap.model.config import Config
from tracecap.model.loopcag import LoopCAG
from tracecap.model.samples import Sample
from tracecap.model.search import search
from tracecap.model.vocabulary import Vocabulary, detokenize, is_content
from tracecap.store.regions import Regions


@dataclass(frozen=True)
class Word:
    text: str
    sentence: int
    box: tuple[float, float, float, float]
    """The region that it attended to most."""
    window: int | None
    """Where along the trace it belongs; see `place_words`."""

    @property
    def is_content(self) -> bool:
        return is_content(self.text)


@dataclass(frozen=True)
class Caption:
    words: list[Word]

    @property
    def text(self) -> str:
        return detokenize(word.text for word in self.words)

    @property
    def sentences(self) -> list[str]:
        grouped = groupby(self.words, lambda word: word.sentence)
        return [detokenize(word.text for word in words) for _, words in grouped]

    def to_json(self) -> dict[str, Any]:
        words = [vars(word) for word in self.words]
        return {"caption": self.text, "sentences": self.sentences, "words": words}


@torch.inference_mode()
def caption_one(
    model: LoopCAG,
    vocabulary: Vocabulary,
    config: Config,
    regions: Regions,
    windows: np.ndarray,
    generator: torch.Generator,
) -> Caption:
    """Search for the caption, then read it back through the model to see its attention."""

    def batch_of(tokens: list[int]) -> Any:
        zeros, unowned = np.zeros(len(tokens), int), np.full(len(windows), -1)
        sample = Sample(np.array(tokens, int), zeros, np.zeros(1, int), windows, unowned, None)
        batch = collate([sample], [regions.boxes], np.ones(1), vocabulary.content, config.data)
        batch = batch.with_features(torch.tensor(regions.features)[None])
        return batch.map(lambda tensor: tensor.to(generator.device))

    [tokens] = search(model, batch_of([]).scene, config.decode, config.data.max_tokens, generator)
    attention = model(batch_of(tokens), attention=True).attention[0, :-1, : len(regions.boxes)]
    boxes, texts = regions.boxes[attention.argmax(-1).tolist()], vocabulary.words(tokens)
    places = place_words(boxes, vocabulary.content[tokens], windows) if len(windows) else None
    return Caption(
        [
            Word(text, texts[:i].count("."), tuple(box), places[i] if places else None)
            for i, (text, box) in enumerate(
                zip(texts, boxes.astype(float).round(4).tolist(), strict=True)
            )
        ]
    )


def place_words(boxes: np.ndarray, content: np.ndarray, windows: np.ndarray) -> list[int]:
    """Each word's window, never going back. boxes: (T, 4). content: (T,). windows: (M, 5).

    No loss trains attention to windows, and it lands anywhere. Guidance does train attention to
    regions, so a content word goes where the trace is in its region. The rest keep an even pace.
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
