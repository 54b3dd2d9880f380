"""A vocabulary's terms: which model looks for each, and their vectors."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files

import numpy as np
import regex
from tqdm import tqdm

from tracecap.concepts.plurals import plurals
from tracecap.errors import TracecapError
from tracecap.files.atomic import atomic
from tracecap.files.digests import digest_of
from tracecap.files.hub import CONFIG, read_json
from tracecap.pipeline.search.models import Model, cache_folder


def _listed(name: str) -> tuple[str, ...]:
    text = files("tracecap.pipeline.search").joinpath(name).read_text()
    return tuple(filter(None, map(str.strip, regex.split(r"#.*|[,\n]", text))))


SUBJECTS, RIVALS = _listed("subjects.txt"), _listed("rivals.txt")
# DETR's config has names for the numbers that COCO left without examples.
_UNTAUGHT = frozenset(
    "N/A,street sign,hat,shoe,eye glasses,plate,mirror,window,desk,door,blender".split(",")  # noqa: SIM905
)


class Terms:
    """Without a vocabulary, they are the detector's classes and `SUBJECTS`."""

    def __init__(self, detector: Model, vocabulary: Sequence[str] | None) -> None:
        classes = _things(detector)
        known, self.asked_for = [*classes, *SUBJECTS, *RIVALS], vocabulary is not None
        singulars = {plural: word for word in known for plural in plurals(word)}
        singulars |= {word: word for word in known}
        self.things: dict[str, str] = {}
        """The vocabulary's spelling of the detector's classes."""
        self.others: dict[str, str] = {}
        """And of the words of `compared`."""
        for term in vocabulary or [*classes, *SUBJECTS]:
            word = singulars.get(term.lower(), term.lower())
            (self.things if word in classes else self.others).setdefault(word, term)
        self._parts = sorted({*known}), sorted(self.others.keys() - known)
        self.compared = [word for part in self._parts for word in part]
        """A term is found where it fits better than the rest of these, however few were given."""

    def vectors(self, encoder: Model) -> np.ndarray:
        """Of `compared`. In two parts, so that a new vocabulary costs only its own terms."""
        return np.concatenate([term_vectors(encoder, part) for part in self._parts if part])


def _things(detector: Model) -> list[str]:
    labels = read_json(detector.fetch() / CONFIG)["id2label"].values()
    return [name for name in labels if name not in _UNTAUGHT]


def term_vectors(encoder: Model, words: Sequence[str]) -> np.ndarray:
    """(words, D). They take a while, so they are kept in the user's cache if they can be."""
    path = cache_folder() / "terms" / f"{digest_of(encoder.fingerprint, words)}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    from tracecap.pipeline.search.towers import text_tower
    from tracecap.pipeline.search.vectors import term_vector

    tower, bar = text_tower(encoder), tqdm(words, "Learning terms", unit="term", delay=2)
    vectors = np.array([term_vector(tower, word) for word in bar])
    with suppress(OSError, TracecapError), atomic(path) as temporary, temporary.open("wb") as file:
        np.save(file, vectors)
    return vectors
