"""The vectors of photographs and queries, and how well they fit. W windows, D width."""

from collections.abc import Sequence

import numpy as np
import regex
from PIL import Image

from tracecap.pipeline.search.towers import PictureTower, TextTower

Box = tuple[float, float, float, float]

_MIDDLE = (0.12, 0.12, 0.88, 0.88)
_FINER = 17 / 14  # patches to a side, over training's
_INT8, _SHORTLIST, _WINDOWS_SHARE = 127, 256, 0.25
_LONGEST = 1000  # characters, which is more than the tower reads
_CLAUSE = regex.compile(r"(?:[,;:.]|\s[-–—]+)\s(?=[\p{Lu}\d])")
_NAMES = r"[\p{Lu}\d][\w.'’-]*+(?:\s++(?:(?:of|de|du|la|and)\s++)?[\p{Lu}\d][\w.'’-]*+)*+"
_UNSEEN = regex.compile(rf"\([^()]*\)|(?:^|\s(?:near|in)\s){_NAMES}$")


def picture_vectors(tower: PictureTower, picture: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """(D,) for all of it, and (W, D) for its windows, as the index keeps them.

    The first is the mean of three views: squeezed square, its middle, and finer in its own shape.
    """
    square, *windows = tower.windows(picture)
    side, stretch = tower.side * _FINER, np.clip(picture.width / picture.height, 1 / 4, 4) ** 0.5
    grid = round(side * stretch), round(side / stretch)
    whole = unit(square + tower(cropped(picture, _MIDDLE)) + tower(picture, grid))
    return whole.astype(np.float16), np.rint(np.multiply(windows, _INT8)).astype(np.int8)


def fits(query: np.ndarray, wholes: np.ndarray, windows: Sequence[np.ndarray]) -> np.ndarray:
    """(D,), (N, D) and N of (W, D) to (N,) cosines: of each whole, mixed with its best window.

    That finds a small thing. Only the best wholes' windows are read, and the rest stay behind them.
    """
    whole = wholes @ query
    if not len(whole):
        return whole
    best = np.argpartition(-whole, min(_SHORTLIST, len(whole)) - 1)[:_SHORTLIST]
    looked = [(windows[n] @ query).max() / _INT8 for n in best]
    window = np.full_like(whole, min(looked))
    window[best] = looked
    return whole + _WINDOWS_SHARE * (window - whole)


def query_vector(tower: TextTower, query: str) -> np.ndarray:
    """Names of places blur a query, yet some can be seen. So it is read with and without them."""
    query = query[:_LONGEST].encode(errors="replace").decode().strip()
    return unit(np.sum([*map(tower, dict.fromkeys([query, visible_part(query) or query]))], 0))


def visible_part(query: str) -> str:
    """Without what is in brackets, and without clauses that hold only names and dates."""
    clauses = [clause.strip() for clause in _CLAUSE.split(query)]
    kept = [" ".join(_UNSEEN.sub("", clause).split()) for clause in clauses]
    return query if kept == clauses else ", ".join(filter(None, kept))


def term_vector(tower: TextTower, term: str) -> np.ndarray:
    return unit(tower(term) + tower(f"a photo of {term}."))


def cropped(picture: Image.Image, box: Box) -> Image.Image:
    """A pixel at the least."""
    x1, y1, x2, y2 = np.multiply(box, picture.size * 2)
    return picture.crop((int(x1), int(y1), int(np.ceil(x2)), int(np.ceil(y2))))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
