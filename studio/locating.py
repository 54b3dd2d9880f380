"""A caption that is typed on the page, and the trace that is predicted for it."""

import threading
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from tracecap import TracecapError
from tracecap.api.narratives.locating import checked_words
from tracecap.pipeline.locating.models import Models, locator
from tracecap.pipeline.readers.images import Held, load_image
from tracecap.studio.pictures import Pictures


class _Typed(msgspec.Struct):
    picture: str
    caption: str


class Locating:
    """Its models are loaded for the first caption, since most visits type none."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures, self._working = pictures, threading.Lock()
        self._cells = lru_cache(maxsize=8)(self._look)

    def answer(self, body: bytes) -> dict[str, Any]:
        try:
            typed = msgspec.json.decode(body, type=_Typed)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise TracecapError(f"The request is not a caption: {error}.") from None
        words = checked_words(typed.caption)
        with self._working:
            cells = self._cells(typed.picture)
            told = locator(Models.named()).tell(cells, words)
        return {"caption": typed.caption} | told.to_json()

    def _look(self, key: str) -> np.ndarray:
        picture = load_image(Held(self._pictures.photograph(key, thumbnail=False), key))
        return locator(Models.named()).look(picture)
