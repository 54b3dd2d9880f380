"""The two models that locate things. Importing this imports no torch."""

import os
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tracecap.pipeline.search.models import Model, dino_named, encoder_named

if TYPE_CHECKING:
    from tracecap.pipeline.locating.locator import Locator

Named = str | os.PathLike[str] | None


class Models(NamedTuple):
    encoder: Model
    dino: Model

    @classmethod
    def named(cls, encoder: Named = None, dino: Named = None) -> "Models":
        return cls(encoder_named(encoder), dino_named(dino))


@lru_cache(maxsize=1)
def locator(models: Models) -> "Locator":
    """One for each process."""
    from tracecap.pipeline.locating.locator import Locator  # torch is slow to import

    return Locator(*models)
