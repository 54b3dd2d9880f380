"""What the trainer, the search and the metrics ask of a captioner, whichever family it is of."""

from abc import ABC, abstractmethod
from typing import Protocol

from torch import Tensor, nn

from tracecap.model.data.batch import Batch, Outputs, Scene


class Decoding(Protocol):
    def step(self, tokens: Tensor) -> Tensor:
        """Logits (B, K, V) for the token after `tokens` (B, K). K is 1 in the first step."""

    def keep(self, images: Tensor | None, rows: Tensor) -> None:
        """Go on with these images (None: all), from these of the last step's B·K rows."""


class Network(nn.Module, ABC):
    """A captioner that is trained here. `head` gives its logits, and grows in fine-tuning."""

    head: nn.Linear

    @abstractmethod
    def forward(self, batch: Batch, *, attention: bool = False, sampling: float = 0) -> Outputs:
        """Teacher-forced on `batch.tokens`.

        `attention` asks for it even if no loss does. `sampling` is scheduled sampling's rate.
        """

    @abstractmethod
    def start(self, scene: Scene, beams: int, max_tokens: int) -> Decoding:
        """Begin to decode a token at a time."""

    def initialise(self, token_counts: Tensor) -> None:
        """Before training from scratch, given how often each token (V,) occurs. Optional."""
