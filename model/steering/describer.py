"""What a pretrained model is asked for: a sentence on a photograph, or on one box of it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from tracecap.model.caption import Box
from tracecap.store.regions import Regions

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

    @cached_property
    def monochrome(self) -> bool:
        """Grey, sepia or otherwise toned: the tint is faint, and follows from the brightness."""
        colours = np.asarray(self.picture.resize((64, 64)), float).reshape(-1, 3)
        grey = colours.mean(1, keepdims=True)
        tint, curve = colours - grey, (grey / 255) ** np.arange(4)
        astray = np.linalg.norm(tint - curve @ np.linalg.lstsq(curve, tint)[0], axis=1)
        return bool(np.quantile(astray, 0.995) < 6 and np.abs(tint).max() < 45)

    @cached_property
    def blank(self) -> bool:
        """Such as the back of a print."""
        darkest, lightest = self.picture.convert("L").resize((128, 128)).getextrema()
        return self.monochrome and bool(np.subtract(lightest, darkest) < 10)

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


def conversation(*, of_box: bool) -> list[dict[str, Any]]:
    """For a chat template: one picture, and the request that did best on such pictures."""
    text = "Write a short caption." if of_box else "Write a very short caption."
    return [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]


def around_picture(processor: Any, opening: str, *, of_box: bool) -> tuple[list[int], list[int]]:
    """The prompt's tokens before and after those of one tile, as the processor lays them out."""
    chat = conversation(of_box=of_box)
    text = processor.apply_chat_template(chat, add_generation_prompt=True) + opening
    laid_out = processor(text=text, images=[Image.new("RGB", (64, 64))], do_image_splitting=False)
    ids = [int(token) for token in laid_out["input_ids"][0]]
    start = ids.index(processor.image_token_id)
    return ids[:start], ids[start + ids.count(processor.image_token_id) :]
