"""CIDEr-D (Vedantam et al. 2015) on token ids, with document frequencies that are counted once.

pycocoevalcap counts them over whatever it is asked to score, which for a reward is one batch.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_LONGEST, _SIGMA = 4, 6.0
_MIX = np.uint64(0x9E3779B97F4A7C15)


def grams(tokens: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each 1- to 4-gram, whose lowest two bits are its length less one."""
    ids = np.asarray(tokens).astype(np.uint64) + np.uint64(1)
    hashes, found = np.zeros_like(ids), []
    for n in range(_LONGEST):
        hashes = (hashes[: len(ids[n:])] + ids[n:]) * _MIX
        hashes ^= hashes >> np.uint64(32)
        found.append(hashes << np.uint64(2) | np.uint64(n))
    return np.concatenate(found)


class Vector(NamedTuple):
    """A caption's tf-idf vector."""

    grams: np.ndarray
    weights: np.ndarray
    norms: np.ndarray  # (4,), one for each n
    length: int


@dataclass(frozen=True)
class Frequencies:
    grams: np.ndarray  # sorted
    counts: np.ndarray
    documents: int

    @classmethod
    def count(cls, documents: Iterable[Sequence[np.ndarray]]) -> Frequencies:
        """A document is all the references of one item."""
        distinct = [np.unique(np.concatenate([*map(grams, each)])) for each in documents]
        return cls(*np.unique(np.concatenate(distinct), return_counts=True), len(distinct))

    def vector(self, tokens: np.ndarray) -> Vector:
        own, times = np.unique(grams(tokens), return_counts=True)
        rows = self.grams.searchsorted(own).clip(max=len(self.grams) - 1)
        weights = times * np.log(
            self.documents / np.where(self.grams[rows] == own, self.counts[rows], 1)
        )
        return Vector(own, weights, np.sqrt(_by_length(own, weights**2)), max(1, len(tokens)))


def cider(caption: Vector, references: Sequence[Vector]) -> float:
    """On pycocoevalcap's scale, where a caption equal to its one reference scores 10."""
    return 10 * sum(_similarity(caption, each) for each in references) / len(references)


def _similarity(caption: Vector, reference: Vector) -> float:
    shared, said, wanted = np.intersect1d(caption.grams, reference.grams, True, True)
    clipped = np.minimum(caption.weights[said], reference.weights[wanted])
    products = _by_length(shared, clipped * reference.weights[wanted])
    cosine = (products / (caption.norms * reference.norms).clip(min=1e-30)).mean()
    return cosine * math.exp(-((caption.length - reference.length) ** 2) / (2 * _SIGMA**2))


def _by_length(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount((hashes % _LONGEST).astype(np.intp), values, _LONGEST)
