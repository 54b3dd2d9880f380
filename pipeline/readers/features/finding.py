"""Finding the features that a user already has, and dividing them among workers."""

from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from PIL import ExifTags, Image

from tracecap.errors import TracecapError
from tracecap.files.folders import files_under
from tracecap.files.patterns import expand
from tracecap.files.text import head_of
from tracecap.pipeline.readers.features.arrays import ImageFiles, array_parts, id_of
from tracecap.pipeline.readers.features.folders import has_array_suffix, with_boxes
from tracecap.pipeline.readers.features.parts import Part, Size
from tracecap.pipeline.readers.features.tsv import tsv_parts
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.pipeline.readers.images import find_images, namesakes
from tracecap.store.image_ids import image_id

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
        pairs = with_boxes(arrays, boxes)
        photos = photographs_of({*map(id_of, arrays)}, images and find_images(images), fingerprints)
        sized = [ImageFiles(*pair, _upright_size(photos.get(id_of(pair[0])))) for pair in pairs]
        parts += array_parts(sized, fingerprints)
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


def photographs_of(
    ids: Container[str], paths: Iterable[Path], fingerprints: Fingerprints
) -> dict[str, Path]:
    """By id. Within one folder, `1.jpg` and `1.tif` are one picture, saved twice."""
    found: dict[str, Path] = {}
    for path in paths:
        if (image := image_id(path.name)) in ids:
            other, digest = found.get(image, path), fingerprints.digest_if_readable
            if other.parent != path.parent and digest(other) != digest(path):
                raise namesakes(other, path)
            found[image] = path
    return found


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
