"""A catalogue's photographs as a browser can show them, and what the model says of a part."""

import os
import threading
from pathlib import Path
from typing import NamedTuple, Self

from cachetools import LRUCache, cached
from PIL import Image

from tracecap import Regions, TracecapError
from tracecap.errors import BadRecord
from tracecap.pipeline.readers.images import Held, load_image, open_image
from tracecap.studio.drawing import Point, paced
from tracecap.studio.guards import Refused
from tracecap.studio.loading import Model
from tracecap.studio.pictures import as_jpeg

SHOWN, THUMBNAIL = 2048, 400
"""Pixels along the longer side."""
_CACHED_BYTES = {SHOWN: 32 << 20, THUMBNAIL: 256 << 20}
_ENCODED = 4  # photographs whose regions are kept, for the next circle


class Photograph(NamedTuple):
    """A file as it is now. One that is scanned again, or turned, is another."""

    path: Path
    changed: int
    size: int

    @classmethod
    def at(cls, path: Path) -> Self:
        if not is_there(path):
            raise Refused(404, f"The photograph is missing: there is no file {path}.")
        status = path.stat()
        return cls(path, status.st_mtime_ns, status.st_size)


def is_there(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (`is_file` raises for a folder that is forbidden)


class Photographs:
    """Any thread may call any method."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._describing = threading.Lock()
        self._regions = cached(LRUCache(_ENCODED))(self._encode)
        self._decoding = threading.Semaphore(2)  # a large scan takes most of a gigabyte
        self._jpegs = {
            side: cached(LRUCache(room, len), lock=threading.Lock())(self._jpeg)
            for side, room in _CACHED_BYTES.items()
        }

    def jpeg(self, photograph: Photograph, side: int) -> bytes:
        """It is upright, so a browser has no EXIF to apply."""
        return self._jpegs[side](photograph, side)

    def sentence(self, photograph: Photograph, loop: list[Point]) -> str:
        captioner, run = self._model.captioner, self._model.run
        if not captioner.reads_trace:
            raise TracecapError(f"{captioner.name} cannot be told where to look. Type it yourself.")
        with self._describing:
            regions = self._regions(photograph)
            if run and not run.base:  # the papers' models read a trace, and no boxes
                return captioner.caption(regions, paced([loop], 1, 1)).text
            xs, ys = [point.x for point in loop], [point.y for point in loop]
            return captioner.caption(regions, boxes=[[min(xs), min(ys), max(xs), max(ys)]]).text

    def _encode(self, photograph: Photograph) -> Regions:
        return self._model.captioner.regions(photograph.path)

    def _jpeg(self, photograph: Photograph, side: int) -> bytes:
        path = photograph.path
        try:
            with self._decoding:
                return as_jpeg(_small(path) if side == THUMBNAIL else load_image(path), side)
        except BadRecord as problem:
            raise Refused(415, f"{path} cannot be shown: {problem.detail}") from None


def _small(path: Path) -> Image.Image:
    """A JPEG decodes straight to an eighth of its size, in a fraction of the time."""
    with open_image(path) as image:
        image.draft(None, (THUMBNAIL, THUMBNAIL))
        return load_image(Held(image, str(path)))
