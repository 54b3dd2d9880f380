"""Keywords from the picture itself: DETR's for the things that it knows, SigLIP's for the rest."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tracecap.collection.vocabulary import checked_terms, read_vocabulary
from tracecap.errors import BadRecord
from tracecap.files.digests import digest_of
from tracecap.pipeline.readers.images import load_image
from tracecap.pipeline.search.models import Model, detector_named, encoder_named
from tracecap.pipeline.search.terms import RIVALS, SUBJECTS, Terms

if TYPE_CHECKING:
    from tracecap.pipeline.search.tagging import Tagging

_VERSION = 1


class Tagger:
    """It is small, and can be sent to workers: each process loads the models once."""

    def __init__(self, vocabulary: Path | Sequence[str] | None = None) -> None:
        self._encoder, self._detector = encoder_named(None), detector_named(None)
        self._terms: tuple[str, ...] | None = None
        if isinstance(vocabulary, str | Path):
            self._terms = read_vocabulary(Path(vocabulary))
        elif vocabulary is not None:
            self._terms = checked_terms(vocabulary, "The vocabulary")

    @property
    def fingerprint(self) -> str:
        """Of all that decides a photograph's keywords."""
        models = self._encoder.fingerprint, self._detector.fingerprint
        return digest_of(_VERSION, models, sorted(self._terms or ()), SUBJECTS, RIVALS)[:12]

    def fetch(self) -> None:
        """Download the models and encode the terms, so that no worker has to."""
        self._encoder.fetch()
        Terms(self._detector, self._terms).vectors(self._encoder)

    def keywords(self, paths: Sequence[Path]) -> list[list[str] | None]:
        """For each photograph, or None if it cannot be read."""
        return [*map(self._keywords, paths)]

    def _keywords(self, path: Path) -> list[str] | None:
        try:
            picture = load_image(path)
        except BadRecord:
            return None
        return _tagging(self._encoder, self._detector, self._terms)(picture)


@lru_cache(maxsize=1)
def _tagging(encoder: Model, detector: Model, vocabulary: tuple[str, ...] | None) -> Tagging:
    from tracecap.pipeline.search.tagging import Tagging

    return Tagging(encoder, detector, Terms(detector, vocabulary))
