"""The one rule that joins narratives, photographs and features."""

import re
import unicodedata
from functools import lru_cache

from tracecap.errors import BadRecord

HEIF_SUFFIXES = (".heic", ".heif", ".hif")
IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
    ".bmp",
    ".gif",
    *HEIF_SUFFIXES,
)
_COCO = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})", re.ASCII)
_QUERY = re.compile(rf"^(\w+://[^?#]*(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))[?#].*", re.I)
_THROUGH_FLOAT = re.compile(r"\d+\.0")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")


@lru_cache(1 << 16, typed=True)  # a file of captions names each image many times
def image_id(name: str | int) -> str:
    """The id that a file name, a path or an `image_id` field stands for.

    It is the name without folder and extension. COCO's `000000137576.jpg` and
    `COCO_val2014_000000137576.jpg` are both `137576`; other leading zeros are kept.
    """
    stem = _QUERY.sub(r"\1", str(name).strip()).replace("\\", "/").rpartition("/")[2]
    if stem.lower().endswith(IMAGE_SUFFIXES):
        stem = stem.rpartition(".")[0]
    if coco := _COCO.fullmatch(stem):
        return str(int(coco[1]))
    return unicodedata.normalize("NFC", stem)  # macOS decomposes accents in file names


def canonical_id(value: str | int | float) -> str:
    """The image that an `image_id` field names. pandas writes 137576 as 137576.0."""
    text = str(value).strip()
    if _THROUGH_FLOAT.fullmatch(text) and float(text) < 2**53:
        text = text.removesuffix(".0")
    elif isinstance(value, float) or _ROUNDED.fullmatch(text):
        raise BadRecord(
            "bad image id", f"{text} is a fraction or a rounded number. Save the ids as text."
        )
    if not (name := image_id(text)):
        raise BadRecord("bad image id", "it is empty. Give the image's id or file name.")
    return name
