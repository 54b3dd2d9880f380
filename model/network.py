"""What the trainer, the search and the metrics ask of a captioner, whichever family it is of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from torch import Tensor, nn

from tracecap.model.data.batch import Batch, Scene


class Outputs(NamedTuple):
    logits: Tensor  # (B, T, V); position i predicts token i
    attention: Tensor | None = None  # (B, T, N + M), regions first
    similarity: Tensor | None = None  # (B, S, S), trace segments against sentences
    log_durations: Tensor | None = None  # (B, T), of each token, in windows


class Decoding(Protocol):
    def step(self, tokens: Tensor) -> Tensor:
        """Logits (B, K, V) for the token after `tokens` (B, K). K is 1 in the first step."""

    def keep(self, images: Tensor | None, rows: Tensor) -> None:
        """Go on with these images (None: all), from these of the last step's B·K rows."""


class Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch, *, attention: bool = False, own_words: float = 0) -> Outputs:
        """Teacher-forced on `batch.tokens`.

        `attention` asks for it even if no loss does. `own_words` is scheduled sampling's share.
        """

    @abstractmethod
    def start(self, scene: Scene, beams: int, max_tokens: int) -> Decoding:
        """Begin to decode a token at a time."""
