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
    """The trace window that it attended to most."""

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
    attention = model(batch_of(tokens), attention=True).attention[0].cpu()
    on_regions, on_windows = attention.split([len(regions.boxes), len(windows)], dim=1)
    texts = vocabulary.words(tokens)
    return Caption(
        [
            Word(
                text,
                sentence=texts[:position].count("."),
                box=tuple(
                    regions.boxes[on_regions[position].argmax()].astype(float).round(4).tolist()
                ),
                window=int(on_windows[position].argmax()) if len(windows) else None,
            )
            for position, text in enumerate(texts)
        ]
    )
