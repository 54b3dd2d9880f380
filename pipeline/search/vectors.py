"""A photograph's vector and a query's, whose product says how well they fit."""

import numpy as np
from PIL import Image

from tracecap.pipeline.search.towers import PictureTower, TextTower

Box = tuple[float, float, float, float]

WHOLE = (0, 0, 1, 1)


def picture_vector(tower: PictureTower, picture: Image.Image) -> np.ndarray:
    return unit(sum(tower(cropped(picture, box)) for box in (WHOLE, (0.12, 0.12, 0.88, 0.88))))


def query_vector(tower: TextTower, query: str) -> np.ndarray:
    return tower(query)


def term_vector(tower: TextTower, term: str) -> np.ndarray:
    return unit(tower(term) + tower(f"a photo of {term}."))


def cropped(picture: Image.Image, box: Box) -> Image.Image:
    """A pixel at the least."""
    x1, y1, x2, y2 = np.multiply(box, picture.size * 2)
    return picture.crop((int(x1), int(y1), int(np.ceil(x2)), int(np.ceil(y2))))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
