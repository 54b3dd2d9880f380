"""Which terms a picture shows. V views of it, T terms, D width."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from tracecap.files.hub import WEIGHTS
from tracecap.pipeline.extractors.detr_network import ObjectDetector
from tracecap.pipeline.search.models import Model
from tracecap.pipeline.search.terms import Terms, term_vectors
from tracecap.pipeline.search.towers import PictureTower, picture_tower
from tracecap.pipeline.search.vectors import Box, cropped

_CORNERS = [(x, y, x + 0.6, y + 0.6) for x in (0, 0.4) for y in (0, 0.4)]
_SHARPNESS = 80
_SURE, _LARGE = 0.95, 0.05
_ENOUGH = 0.17


class Tagging:
    def __init__(self, encoder: Model, detector: Model, terms: Terms) -> None:
        self._terms, self._tower = terms, picture_tower(encoder)
        self._detect = ObjectDetector(detector.fetch() / WEIGHTS, self._tower.device)
        self._vectors = term_vectors(encoder, terms.compared)

    def __call__(self, picture: Image.Image) -> list[str]:
        """Things, the largest first, and then the other terms, the surest first."""
        things, others, words = self._terms.things, self._terms.others, self._terms.compared
        found = [things.get(name) for name in large_things(self._detect(picture) if things else [])]
        if others:
            scores = evidence(self._tower, picture, self._vectors)
            found += [others.get(words[n]) for n in np.argsort(-scores) if scores[n] > _ENOUGH]
        return [*filter(None, found)]


def large_things(detections: Iterable[tuple[str, float, Box]]) -> list[str]:
    """The classes that the detector is sure of, and that fill a part of the picture."""
    areas = [(name, (x2 - x1) * (y2 - y1)) for name, p, (x1, y1, x2, y2) in detections if p > _SURE]
    return [*dict.fromkeys(n for n, area in sorted(areas, key=lambda x: -x[1]) if area > _LARGE)]


def evidence(tower: PictureTower, picture: Image.Image, terms: np.ndarray) -> np.ndarray:
    """(T, D) to (T,), from 0 to 1. A term has to stand out at some spot, and in some large part."""
    whole, *spots = tower.windows(picture, [2])
    parts = [whole, *(tower(cropped(picture, box)) for box in _CORNERS)]
    return np.sqrt(shares(np.array(spots), terms) * shares(np.array(parts), terms))


def shares(views: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(V, D) and (T, D) to (T,): each term's softmax over all of them, in the view it fits best."""
    odds = np.exp(_SHARPNESS * (views @ terms.T).astype(float))
    return (odds / odds.sum(1, keepdims=True)).max(0)
