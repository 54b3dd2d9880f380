"""Features in a .npy or .npz file for each image, with the boxes inside it or in a second file."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.digests import digest_of
from tracecap.pipeline.readers.features.parts import Entry, Part, Size, checked_regions
from tracecap.pipeline.readers.fingerprints import Fingerprints
from tracecap.store.image_ids import image_id
from tracecap.store.regions import Regions

PART_FILES = 256
MAX_FILE_BYTES = 256 << 20

_ROLES = {
    "features": ("x", "feat", "features"),
    "boxes": ("bbox", "boxes"),
    "width": ("image_w", "img_w"),
    "height": ("image_h", "img_h"),
}


@dataclass(frozen=True)
class ImageFiles:
    features: Path
    boxes: Path | None
    size: Size | None
    """Of the photograph, for boxes in pixels whose file does not state it."""

    def digest(self, fingerprints: Fingerprints) -> str:
        contents = [fingerprints.digest_if_readable(p) for p in (self.features, self.boxes) if p]
        return digest_of(id_of(self.features), contents, self.size)

    def load(self) -> Regions:
        arrays = load_arrays(self.features)
        if (features := arrays.get("features", arrays.get("unnamed"))) is None:
            raise BadRecord("no features", "it has no array named `x` or `feat`.")
        if self.boxes is not None:
            beside = load_arrays(self.boxes)
            arrays |= beside | {"boxes": beside.get("boxes", beside.get("unnamed", np.empty(0)))}
        if (boxes := arrays.get("boxes")) is None:
            raise BadRecord("no boxes", "it has no `bbox`, and no box file has its name.")
        return checked_regions(boxes, _by_region(features, boxes), _size(arrays) or self.size)


def _entries(images: Sequence[ImageFiles]) -> Iterator[Entry]:
    return (Entry(str(each.features), None, id_of(each.features), each.load) for each in images)


def array_parts(images: Sequence[ImageFiles], fingerprints: Fingerprints) -> list[Part]:
    groups = (images[at : at + PART_FILES] for at in range(0, len(images), PART_FILES))
    return [
        Part(
            digest=digest_of(*(image.digest(fingerprints) for image in group)),
            folder=Path(os.path.commonpath([image.features.parent for image in group])),
            start=group[0].features.name,
            stored_bytes=sum(image.features.lstat().st_size for image in group) / 2,
            entries=partial(_entries, group),
        )
        for group in groups
    ]


def id_of(path: Path) -> str:
    return image_id(path.stem)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """A file's arrays by their role in `_ROLES`. A lone array of no known name is "unnamed"."""
    try:
        if _unpacked_size(path) > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB for one image")
        with path.open("rb") as file:
            arrays = _by_role(np.load(file, allow_pickle=False))
        if any(array.dtype.kind not in "fiu" for array in arrays.values()):
            raise ValueError("it does not hold numbers")
    except Exception as error:  # damage shows as an error of zip, zlib, numpy or Python's parser
        # numpy's message would advise loading pickles, which can run any code.
        cause = "it is damaged or pickled" if "pickle" in str(error) else str(error).rstrip(".")
        raise BadRecord("unreadable array", f"{path}: {cause}. Copy or save it again.") from None
    return {role: a[0] if a.ndim == 3 and len(a) == 1 else a for role, a in arrays.items()}


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _by_role(loaded: np.ndarray | np.lib.npyio.NpzFile) -> dict[str, np.ndarray]:
    if isinstance(loaded, np.ndarray):
        return {"unnamed": loaded}
    named = {role: loaded[key] for role, keys in _ROLES.items() for key in keys if key in loaded}
    return named or ({"unnamed": loaded[loaded.files[0]]} if len(loaded) == 1 else {})


def _by_region(features: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise TracecapError(f"its boxes have the shape {boxes.shape}, not (regions, 4).")
    if features.ndim != 2 or len(boxes) not in features.shape:
        raise TracecapError(
            f"features of shape {features.shape} do not go with {len(boxes)} boxes. "
            "Give features and boxes from one run of one detector."
        )
    return features if len(features) == len(boxes) else features.T


def _size(arrays: dict[str, np.ndarray]) -> Size | None:
    width, height = (arrays.get(side, np.empty(0)) for side in ("width", "height"))
    return (float(width.item()), float(height.item())) if width.size == height.size == 1 else None
