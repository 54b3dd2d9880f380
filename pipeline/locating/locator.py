"""Looks for any name in a photograph. S cells to a side, D width.

SigLIP knows words, but a patch of it may tell of anything in the picture. DINOv2 knows no words,
but knows which patches belong together. So each cell is SigLIP's patches, pooled by DINOv2's
likeness to that cell, as in ProxyCLIP (Lan et al. 2024).
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from tracecap.pipeline.locating.dino import Dino
from tracecap.pipeline.locating.hand import Telling, tell
from tracecap.pipeline.locating.names import Name, names_in
from tracecap.pipeline.locating.spots import find_spot
from tracecap.pipeline.search.models import Model
from tracecap.pipeline.search.towers import picture_tower, text_tower

_SIDE = 28
_TEMPERATURE = 0.1
# Rivals for the parts of a picture that the caption leaves out.
_COMMONPLACE = """person wall floor ground sky tree grass building furniture vehicle animal object
background water clothing road""".split()  # noqa: SIM905


class Locator:
    def __init__(self, encoder: Model, dino: Model) -> None:
        self._pictures = tower = picture_tower(encoder)
        self._dino = Dino(dino.fetch(), _SIDE, tower.device, tower.linear)
        self._embed = lru_cache(maxsize=1 << 14)(text_tower(encoder))

    @torch.inference_mode()
    def look(self, picture: Image.Image) -> np.ndarray:
        """(S, S, D), each of length 1. It serves for any number of captions."""
        square = picture.resize((2 * (side := self._pictures.config.image_size),) * 2)
        quarters = [
            [self._grid(square.crop((x, y, x + side, y + side))) for x in (0, side)]
            for y in (0, side)
        ]
        # The quarters show small things, and the whole shows what they are part of.
        close = torch.cat([torch.cat(row, 2) for row in quarters], 1)
        grids = [
            F.interpolate(g[None], _SIDE, mode="bilinear") for g in (close, self._grid(picture))
        ]
        patches = torch.cat(grids).mean(0).flatten(1).T
        parts = F.normalize(self._dino(picture), dim=1)
        pooled = (parts @ parts.T / _TEMPERATURE).softmax(1) @ patches
        return self._pictures.embed(pooled[:, None]).reshape(_SIDE, _SIDE, -1)

    def _grid(self, picture: Image.Image) -> torch.Tensor:
        """(D, side, side)."""
        config = self._pictures.config
        return self._pictures.patches(picture).T.unflatten(
            1, (config.image_size // config.patch_size, -1)
        )

    def tell(self, cells: np.ndarray, words: Sequence[str]) -> Telling:
        names = names_in(words)
        rivals = (np.stack([*map(self._embed, rivals_of(name, names))]) for name in names)
        spots = [
            find_spot(cells, self._embed(name.phrase), others)
            for name, others in zip(names, rivals, strict=True)
        ]
        return tell(words, list(zip(names, spots, strict=True)))


def rivals_of(name: Name, names: Sequence[Name]) -> list[str]:
    """What else a cell may show. Another word for the same thing would take half of it."""
    others = [(each.phrase, each.concept) for each in names] + [(w, w) for w in _COMMONPLACE]
    return sorted(
        {
            phrase
            for phrase, concept in others
            if not set(phrase.split()) <= set(name.phrase.split())
            and (concept is None or concept != name.concept)
        }
    )
