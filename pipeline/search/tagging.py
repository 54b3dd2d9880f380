"""Which terms a picture shows. V views of it, T terms, D width.

The thresholds were chosen on COCO's training photographs and on an archive's.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image

from tracecap.files.hub import WEIGHTS
from tracecap.pipeline.extractors.detr_network import ObjectDetector
from tracecap.pipeline.search.models import Model
from tracecap.pipeline.search.terms import Terms
from tracecap.pipeline.search.towers import PictureTower, picture_tower
from tracecap.pipeline.search.vectors import Box, cropped

_CORNERS = [(x, y, x + 0.6, y + 0.6) for x in (0, 0.4) for y in (0, 0.4)]
_SHARPNESS = 80
_SURE, _LIKELY, _LARGE = 0.98, 0.85, 0.06  # the detector's confidence, and a box's area
_SECONDED, _ASKED_FOR, _UNASKED = 0.05, 0.28, 0.45  # evidence
_MOST_OTHERS = 10


class Tagging:
    def __init__(self, encoder: Model, detector: Model, terms: Terms) -> None:
        self._terms, self._tower = terms, picture_tower(encoder)
        self._detect = ObjectDetector(detector.fetch() / WEIGHTS, self._tower.device)
        self._vectors = terms.vectors(encoder)

    def __call__(self, picture: Image.Image) -> list[str]:
        scores = evidence(self._tower, picture, self._vectors)
        detections = self._detect(picture) if self._terms.things else []
        return chosen(self._terms, detections, dict(zip(self._terms.compared, scores, strict=True)))


def chosen(
    terms: Terms, detections: Iterable[tuple[str, float, Box]], scores: Mapping[str, float]
) -> list[str]:
    """Large things, the largest first, and then the other terms, the surest first."""
    large = sorted(
        (each for each in detections if _area(each[2]) > _LARGE), key=lambda each: -_area(each[2])
    )
    things = dict.fromkeys(
        name
        for name, confidence, _ in large
        # SigLIP cannot second a person: it prefers "woman", or "farmer".
        if confidence > (_LIKELY if name == "person" or scores.get(name, 0) > _SECONDED else _SURE)
    )
    found = [terms.things[name] for name in things if name in terms.things]
    if not terms.asked_for and things.keys() - {"person"}:
        return found  # what it shows has a name, so a guess would add more errors than words
    enough = _ASKED_FOR if terms.asked_for else _UNASKED
    others = sorted((w for w in terms.others if scores[w] > enough), key=lambda w: -scores[w])
    return found + [terms.others[word] for word in others[:_MOST_OTHERS]]


def evidence(tower: PictureTower, picture: Image.Image, terms: np.ndarray) -> np.ndarray:
    """(T, D) to (T,), from 0 to 1. A term has to stand out at some spot, and in some large part."""
    whole, *spots = tower.windows(picture)
    parts = [whole, *(tower(cropped(picture, box)) for box in _CORNERS)]
    return np.cbrt(shares(np.array(spots), terms) ** 2 * shares(np.array(parts), terms))


def shares(views: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(V, D) and (T, D) to (T,): each term's softmax over all of them, in the view it fits best."""
    odds = np.exp(_SHARPNESS * (views @ terms.T).astype(float))
    return (odds / odds.sum(1, keepdims=True)).max(0)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
