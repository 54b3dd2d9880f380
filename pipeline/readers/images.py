"""Finding photographs, and reading each as a viewer shows it: upright, in 8-bit RGB."""

import io
import logging
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.folders import files_under
from tracecap.store.image_ids import HEIF_SUFFIXES, IMAGE_SUFFIXES

MAX_PIXELS = 600_000_000
"""More than an A0 sheet scanned at 600 dpi."""
ENOUGH = 2048
"""A picture is reduced by the largest whole factor that leaves its longer side this long."""

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "HEIF")
_FOREIGN = (".arw", ".avif", ".cr2", ".cr3", ".dng", ".jp2", ".jxl", ".nef")
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_STRIP_PIXELS = 1 << 22

log = logging.getLogger(__name__)

# Pillow's own limit would refuse archive scans, and it can only be set for the whole process.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def _open_heif(file: IO[bytes], name: str | bytes) -> ImageFile.ImageFile:
    """The picture comes upright and in 8 bits, and its EXIF rotation is cleared."""
    from pillow_heif import HeifImageFile  # only a process that meets one loads the codecs

    return HeifImageFile(file, name)


Image.register_open("HEIF", _open_heif, lambda head: head.startswith(_HEIF_BRANDS, 4))
Image.register_extensions("HEIF", list(HEIF_SUFFIXES))


@dataclass(frozen=True, eq=False)
class Held:
    """A photograph in memory: a file's bytes, or an image that Pillow has opened."""

    content: bytes | Image.Image
    name: str

    def __str__(self) -> str:
        return self.name


def find_images(folders: Sequence[Path]) -> list[Path]:
    """Every image under `folders`, sorted. A file among them is taken as it is."""
    found: dict[tuple[str, str], Path] = {}
    visited: set[str] = set()
    for folder in folders:
        if not folder.exists():
            raise TracecapError(f"{folder} does not exist. Give a folder of images.")
        for path in _images_under(folder, visited) if folder.is_dir() else [folder]:
            # The name is the image's id, so a link under another name is another image.
            found.setdefault((os.path.realpath(path), path.name), path)
    if not found:
        places = ", ".join(map(str, folders))
        raise TracecapError(f"No images in {places}: no name ends in {', '.join(IMAGE_SUFFIXES)}.")
    return sorted(found.values())


def images_left_in(folders: Iterable[str | Path]) -> list[Path]:
    """For folders that a store remembers, any of which may be gone or empty by now."""
    found = []
    for folder in folders:
        with suppress(TracecapError):
            found += find_images([Path(folder)])
    return without_converted(found)


def without_converted(paths: list[Path]) -> list[Path]:
    """For work by id: `a.heic` gives way to the `a.jpg` that was made from it."""
    copies = {path.with_suffix("") for path in paths if path.suffix.lower() not in HEIF_SUFFIXES}
    return [
        path
        for path in paths
        if path.suffix.lower() not in HEIF_SUFFIXES or path.with_suffix("") not in copies
    ]


def namesakes(first: object, second: object) -> TracecapError:
    return TracecapError(
        f"Two different pictures have one id: {first} and {second}. An id is a file's name without "
        "its folder or extension. Rename one, move one away, or give each folder its own --store."
    )


def _images_under(folder: Path, visited: set[str]) -> list[Path]:
    files = list(files_under(folder, visited))
    images = [path for path in files if path.name.lower().endswith(IMAGE_SUFFIXES)]
    readable = {path.with_suffix("") for path in images}  # cameras save a JPEG beside the raw file
    foreign = [
        f for f in files if f.suffix.lower() in _FOREIGN and f.with_suffix("") not in readable
    ]
    if foreign:
        log.warning(
            f"{len(foreign):,} pictures, such as {foreign[0]}, are passed over: they are none of "
            f"{', '.join(_FORMATS)}. Convert them."
        )
    return images


def load_image(source: Path | Held) -> Image.Image:
    """The picture with its EXIF rotation applied, in 8-bit RGB, reduced if it is very large."""
    lent = isinstance(source, Held) and isinstance(source.content, Image.Image)
    with open_image(source) as image:
        return _decode(image, draft=not lent)  # a draft would shrink the caller's image


@contextmanager
def open_image(source: Path | Held) -> Iterator[Image.Image]:
    """Its header is read, and no pixels. What goes wrong in the block is a `BadRecord`."""
    try:
        content = source.content if isinstance(source, Held) else source
        if isinstance(content, Image.Image):
            yield content
            return
        with (
            io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file,
            Image.open(file, formats=_FORMATS) as image,
        ):
            yield image
    except Image.DecompressionBombError as error:
        detail = f"it has over {MAX_PIXELS:,} pixels. Save a smaller copy."
        raise BadRecord("image too large", detail) from error
    except MemoryError as error:
        detail = "it does not fit in memory. Save a smaller copy, or run fewer workers."
        raise BadRecord("image too large", detail) from error
    except UnidentifiedImageError as error:
        detail = f"it is damaged, or none of {', '.join(_FORMATS)}. Copy it again, or convert it."
        raise BadRecord("unreadable image", detail) from error
    except Exception as error:  # what a damaged file raises differs from decoder to decoder
        reason = "truncated image" if "truncated" in str(error).lower() else "unreadable image"
        raise BadRecord(reason, f"{error}. Copy the file again.") from error


def _decode(image: Image.Image, *, draft: bool) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if draft:  # JPEG decodes straight to a half, a quarter or an eighth. Other formats ignore it.
        factor = _reduction(image)
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    image.load()
    picture = _reduced_rgb(image)
    # Read after load(), which turns a TIFF upright and removes its tag.
    picture.getexif()[ExifTags.Base.Orientation] = orientation_of(image)
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _reduction(image: Image.Image) -> int:
    return max(1, max(image.size) // ENOUGH)


def orientation_of(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # viewers show a picture whose metadata is damaged
        return 1


def _reduced_rgb(image: Image.Image) -> Image.Image:
    """Converted strip by strip, so that a large scan is never held twice."""
    factor = _reduction(image)
    levels = _black_and_white(image) if image.mode[0] in "IF" else None
    picture = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for top, strip in _strips(image, multiple=factor):
        eight_bit = _to_eight_bits(strip, *levels) if levels else strip
        picture.paste(_over_white(eight_bit).reduce(factor), (0, top // factor))
    return picture


def _strips(image: Image.Image, multiple: int = 1) -> Iterator[tuple[int, Image.Image]]:
    rows = multiple * math.ceil(_STRIP_PIXELS / (image.width * multiple))
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _black_and_white(image: Image.Image) -> tuple[float, float]:
    """The values that stand for black and for white in grey of more than 8 bits."""
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I;16"):
        low, high = 0.0, 2.0 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
    else:
        low, high = _likely_range(image)
    white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return (high, low) if white_is_zero else (low, high)


def _likely_range(image: Image.Image) -> tuple[float, float]:
    """Floats and wide integers state no range: take a usual one that fits, or else their own."""
    low, high = 0.0, 1.0
    for _, strip in _strips(image):
        values = np.nan_to_num(np.asarray(strip), posinf=0, neginf=0)
        low, high = min(low, float(values.min())), max(high, float(values.max()))
    usual = (white for white in (255, 65535) if low == 0 and white / 16 < high <= white)
    return low, next(usual, high)


def _to_eight_bits(strip: Image.Image, black: float, white: float) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit scan white."""
    shares = (np.asarray(strip, dtype=np.float32) - black) / (white - black)
    return Image.fromarray(np.rint(np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8))


def _over_white(strip: Image.Image) -> Image.Image:
    if strip.has_transparency_data:
        strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
    return strip.convert("RGB")
