"""The two models that locate things. Importing this imports no torch."""

import os
from typing import NamedTuple

from tracecap.pipeline.search.models import Model, dino_named, encoder_named

Named = str | os.PathLike[str] | None


class Models(NamedTuple):
    encoder: Model
    dino: Model

    @classmethod
    def named(cls, encoder: Named = None, dino: Named = None) -> "Models":
        return cls(encoder_named(encoder), dino_named(dino))
