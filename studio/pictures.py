"""The pictures that are open in a browser, each with its regions once they have been found."""

import hashlib
import io
import threading
from dataclasses import dataclass
from pathlib import Path

from cachetools import LRUCache
from PIL import Image

from tracecap import Regions
from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.images import Held, load_image
from tracecap.store.image_ids import IMAGE_SUFFIXES
from tracecap.studio.guards import Refused
from tracecap.studio.library import Library, opened
from tracecap.studio.loading import Model
from tracecap.studio.samples import SAMPLES

MAX_BYTES = 512 << 20
"""An A3 sheet scanned at 600 dpi in 48-bit colour is 400 MiB."""
MAX_PIXELS = 200_000_000
"""The largest phone cameras give just under this."""
TOO_LARGE = f"The file is over {MAX_BYTES >> 20} MiB. Save a smaller copy."
IMPORTED = (
    "This run was trained on imported features, so it has no detector to read a new photograph "
    "with. It can caption the images of its store."
)
CACHED_PICTURES, CACHED_BYTES = 32, 256 << 20

STORED = "store:"
"""The key of a store's image is this and its id. An upload's is a fingerprint of its bytes."""
_SHOWN_SIDE, _THUMBNAIL_SIDE = 1600, 240
_SMALL_FILE = 16 << 20
"""A smaller file is kept as it is, since its pixels would take more room."""


@dataclass
class _Picture:
    source: bytes | Image.Image | Path | None
    """Dropped once the regions are known."""
    regions: Regions | None = None
    jpeg: bytes = b""

    def room(self) -> int:
        """In bytes. Each takes at least its share of the cache, which bounds their number too."""
        source, regions = self.source, self.regions
        held = len(source) if isinstance(source, bytes) else 0
        if isinstance(source, Image.Image):
            held = 4 * source.width * source.height
        held += len(self.jpeg) + (regions.nbytes if regions else 0)
        return min(max(held, CACHED_BYTES // CACHED_PICTURES), CACHED_BYTES)


class Pictures:
    """A cache that forgets what was used longest ago. Any thread may call any method."""

    def __init__(self, model: Model, library: Library | None) -> None:
        self._model, self._library = model, library
        self._cache: LRUCache[str, _Picture] = LRUCache(CACHED_BYTES, _Picture.room)
        self._listing, self._detecting = threading.Lock(), threading.Lock()
        self._decoding = threading.Semaphore(2)  # a large photograph takes most of a gigabyte

    def add(self, upload: bytes) -> str:
        if not self._model.reads_photographs:
            raise TracecapError(IMPORTED)
        _check_pixels(upload)
        key = hashlib.sha256(upload).hexdigest()  # not guessable: it is all that guards the picture
        if self._cached(key) is None:
            reduced = self._read(Held(upload, key))  # just as the model would read the file
            source = upload if len(upload) <= _SMALL_FILE else reduced.copy()
            self._keep(key, _Picture(source, jpeg=as_jpeg(reduced, _SHOWN_SIDE)))
        return key

    def photograph(self, key: str, *, thumbnail: bool) -> bytes:
        """A JPEG of what the model sees. It is upright, so a browser has no EXIF to apply."""
        side = _THUMBNAIL_SIDE if thumbnail else _SHOWN_SIDE
        if key in SAMPLES:
            return as_jpeg(self._read(SAMPLES[key].path), side)
        if not key.startswith(STORED):
            shown = self._picture(key).jpeg
            return as_jpeg(self._read(Held(shown, key)), side) if thumbnail else shown
        library, image = self._stored(key)
        if (path := library.photograph(image)) is None:
            raise Refused(404, f"The store has no photograph of image {image}.")
        return as_jpeg(self._read(path), side)

    def regions(self, key: str) -> Regions:
        """Found once, however many requests ask. One that is known waits for no other picture."""
        picture = self._picture(key)
        if picture.regions is None:
            with self._detecting:
                if picture.source is not None:
                    picture.regions = self._model.captioner.regions(picture.source)
                    picture.source = None
            self._keep(key, picture)
        assert picture.regions is not None
        return picture.regions

    def _picture(self, key: str) -> _Picture:
        if picture := self._cached(key):
            return picture
        if key in SAMPLES:
            return self._keep(key, _Picture(SAMPLES[key].path))
        library, image = self._stored(key)
        if regions := library.regions(image):
            return self._keep(key, _Picture(None, regions))
        if self._model.reads_photographs and (path := library.photograph(image)):
            return self._keep(key, _Picture(path))
        raise TracecapError(f"Image {image} cannot be captioned. {library.mismatch}")

    def _stored(self, key: str) -> tuple[Library, str]:
        if not key.startswith(STORED):
            raise Refused(410, "The studio no longer holds this photograph. Open it again.")
        return opened(self._library), key.removeprefix(STORED)

    def _cached(self, key: str) -> _Picture | None:
        with self._listing:
            return self._cache.get(key)

    def _keep(self, key: str, picture: _Picture) -> _Picture:
        with self._listing:
            # Another request may have come first. Storing it again counts what it has gained.
            kept = self._cache[key] = self._cache.get(key, picture)
            return kept

    def _read(self, source: Path | Held) -> Image.Image:
        with self._decoding:
            try:
                return load_image(source)
            except BadRecord as problem:
                raise Refused(415, f"It cannot be read as an image: {problem.detail}") from None


def as_jpeg(image: Image.Image, side: int) -> bytes:
    """This shrinks `image` itself."""
    image.thumbnail((side, side))
    image.save(buffer := io.BytesIO(), "JPEG", quality=88)
    return buffer.getvalue()


def _check_pixels(upload: bytes) -> None:
    """By the header alone, since a small file can unpack to gigabytes."""
    formats = {name for end, name in Image.registered_extensions().items() if end in IMAGE_SUFFIXES}
    try:
        with Image.open(io.BytesIO(upload), formats=list(formats)) as image:
            fits = image.width * image.height <= MAX_PIXELS
    except Exception as error:  # `load_image` says what is wrong with any other file
        fits = not isinstance(error, Image.DecompressionBombError)
    if not fits:
        raise Refused(413, f"It has over {MAX_PIXELS:,} pixels. Save a smaller copy.")
