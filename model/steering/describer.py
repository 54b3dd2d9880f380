"""What a pretrained model is asked for: a sentence on a photograph, or on one box of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from tracecap.model.caption import Box
from tracecap.store.regions import Regions

PROMPT = "Write a short caption."
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Encoded(Regions):
    """A photograph as a pretrained model has read it. The regions are its encoder's patches."""

    picture: Image.Image = field(repr=False)
    """Upright, and no larger than is still needed."""
    halfway: np.ndarray = field(repr=False)
    """The patches in the middle of the encoder."""
    model: Path
    """The folder of the model that read it."""
    known: dict[Any, Any] = field(default_factory=dict, repr=False)
    """What has been found in it or said of it so far."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.halfway.nbytes + 4 * self.picture.width * self.picture.height


class Question(NamedTuple):
    photograph: Encoded
    box: Box | None
    """None for the whole picture."""


class Describer(Protocol):
    def encode(self, picture: Image.Image) -> Encoded: ...

    def prepare(self, photograph: Encoded) -> None:
        """Do now whatever the first box would otherwise wait for."""

    def describe(self, questions: list[Question]) -> list[list[str]]:
        """The words of a sentence for each, which assert nothing that the model cannot know."""


def conversation() -> list[dict[str, Any]]:
    """For a chat template: one picture, and the request to describe it."""
    return [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": PROMPT}]}]
