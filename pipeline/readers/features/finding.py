"""Finding the features that a user already has, and dividing them among workers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PIL import ExifTags, Image

from tracecap.errors import TracecapError
from tracecap.files.folders import files_under
from tracecap.files.patterns import expand
from tracecap.files.text import head_of
from tracecap.pipeline.readers.features.arrays import ImageFiles, array_parts, id_of
from tracecap.pipeline.readers.features.folders import has_array_suffix, with_boxes
from tracecap.pipeline.readers.features.parts import Entry, Part, Size
from tracecap.pipeline.readers.features.tsv import tsv_parts
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.images import find_images
from tracecap.store.image_ids import image_id

__all__ = ["Entry", "Part", "find_parts"]

_ARRAY_MAGIC = (b"\x93NUMPY", b"PK\x03\x04")
_QUARTER_TURNS = (5, 6, 7, 8)


def find_parts(
    paths: Sequence[Path],
    boxes: Path | None = None,
    images: Sequence[Path] = (),
    fingerprints: Fingerprints | None = None,
) -> list[Part]:
    """The parts of `paths`, which are files, folders or globs.

    `boxes` is the folder of box files for per-image features. `images` are folders of the
    photographs, whose sizes are needed where those boxes are in pixels.
    """
    fingerprints = fingerprints or Fingerprints()
    files = dict.fromkeys(file for path in paths for file in _files(path))
    is_array = {file: _is_array(file) for file in files}
    parts = [part for file in files if not is_array[file] for part in tsv_parts(file, fingerprints)]
    if arrays := sorted(file for file in files if is_array[file]):
        parts += array_parts(_with_sizes(with_boxes(arrays, boxes), images), fingerprints)
    return parts


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return expand(str(path))
    files = [file for file in files_under(path) if has_array_suffix(file) or _is_named_tsv(file)]
    if not files:
        raise TracecapError(f"{path} holds no .tsv, .npy or .npz file. Name the feature files.")
    return files


def _is_named_tsv(file: Path) -> bool:
    """The original downloads come in pieces named `.tsv.0`, `.tsv.1` and so on."""
    _, found, ending = file.name.lower().rpartition(".tsv")
    return bool(found) and (ending in ("", ".gz") or ending[1:].isdigit())


def _is_array(file: Path) -> bool:
    return has_array_suffix(file) or head_of(file, 6).startswith(_ARRAY_MAGIC)


def _with_sizes(pairs: list[tuple[Path, Path | None]], images: Sequence[Path]) -> list[ImageFiles]:
    photos = {image_id(photo.name): photo for photo in find_images(images)} if images else {}
    return [
        ImageFiles(file, boxes, _upright_size(photos.get(id_of(file)))) for file, boxes in pairs
    ]


def _upright_size(photo: Path | None) -> Size | None:
    if photo is None:
        return None
    try:
        with Image.open(photo) as image:
            # Pillow already gives a TIFF's size upright.
            turned = (
                image.format != "TIFF"
                and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            )
            return (image.height, image.width) if turned else image.size
    except Exception:  # only boxes in pixels need the size, and they say so when it is missing
        return None
