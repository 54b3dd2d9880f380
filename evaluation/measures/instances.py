"""COCO instances files. Only the evaluated images' outlines are parsed, so a whole set fits."""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from tracecap.errors import TracecapError
from tracecap.evaluation.measures.masks import RunLengths, Segmentation, draw
from tracecap.files.text import is_plain_utf8, open_text, utf8
from tracecap.model.caption import Box
from tracecap.store.image_ids import image_id

_MAX_PIXELS = 200_000_000
_LAYOUT = "Give COCO instances JSON, with `images`, `annotations`, `categories` and no NaN."

_Side = Annotated[int, msgspec.Meta(ge=1)]
_outlines = msgspec.json.Decoder(Segmentation | None, strict=False)
_boxes = msgspec.json.Decoder(tuple[float, float, float, float], strict=False)


class _Image(msgspec.Struct, gc=False):
    id: int | str
    width: _Side
    height: _Side
    file_name: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    segmentation: msgspec.Raw = msgspec.Raw(b"null")
    bbox: msgspec.Raw = msgspec.Raw(b"null")
    iscrowd: Any = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass(frozen=True)
class Instance:
    category: str
    outline: Segmentation
    is_box: bool
    """It has no mask, so its box stands in."""
    place: str
    is_crowd: bool
    bbox: tuple[float, float, float, float] | None
    """x, y, width and height in pixels, if the file gives them."""


@dataclass(frozen=True)
class Picture:
    size: tuple[int, int]
    """Height and width."""
    categories: frozenset[str]
    """What the annotators looked for. Of anything else, the file says nothing."""
    instances: list[Instance]

    def mask(self, instances: Sequence[Instance]) -> np.ndarray:
        mask = np.zeros(self.size, bool, order="F")  # as pycocotools draws
        for instance in instances:
            try:
                mask |= draw(instance.outline, *self.size)
            except ValueError as error:
                raise _bad_outline(instance.place, error) from None
        return mask

    def box(self, instance: Instance) -> Box:
        """Within the picture: its `bbox`, or else the bounds of its mask."""
        x, y, w, h = instance.bbox or _bounds(self.mask([instance]))
        corners = np.array([[x, y], [x + w, y + h]]) / self.size[::-1]
        return tuple(corners.clip(0, 1).ravel().tolist())


def _bounds(mask: np.ndarray) -> tuple[int, int, int, int]:
    x, y = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
    return (x[0], y[0], x[-1] + 1 - x[0], y[-1] + 1 - y[0]) if len(x) else (0, 0, 0, 0)


def read_instances(paths: Sequence[Path], wanted: Set[str]) -> dict[str, Picture]:
    """Those of the wanted images that the files list, with their objects from every file."""
    pictures: dict[str, Picture] = {}
    for path in dict.fromkeys(paths):
        for name, new in _pictures(path, _decode(path), wanted):
            old = pictures.get(name, Picture(new.size, frozenset(), []))
            if old.size != new.size:
                raise TracecapError(f"{path} gives image {name} a second size. Keep one of them.")
            categories = old.categories | new.categories
            pictures[name] = Picture(new.size, categories, old.instances + new.instances)
    if not pictures:
        raise TracecapError(
            f"None of the {len(wanted):,} images to evaluate, such as {min(wanted)}, is in "
            f"{', '.join(map(str, paths))}. Images are matched by file_name. Check the split."
        )
    return pictures


def _decode(path: Path) -> _File:
    if is_plain_utf8(path):  # as COCO's own are: decoding 450 MB would add a second
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    else:
        with open_text(path) as file:
            data = b"".join(map(utf8, iter(partial(file.read, 1 << 20), "")))
    try:
        return msgspec.json.decode(data, type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TracecapError(f"{path}: {error}. {_LAYOUT}") from None


def _pictures(path: Path, file: _File, wanted: Set[str]) -> Iterator[tuple[str, Picture]]:
    names = {str(category.id): category.name.strip() for category in file.categories}
    images = {str(each.id): each for each in file.images if _name_of(each) in wanted}
    instances = defaultdict(list)
    for number, annotation in enumerate(file.annotations, 1):
        if (key := str(annotation.image_id)) in images:
            instances[key].append(_instance(annotation, names, f"{path}, annotation {number}"))
    categories = frozenset(names.values())
    for key, image in images.items():
        if image.height * image.width > _MAX_PIXELS:
            raise TracecapError(f"{path}: image {key} is over the limit of {_MAX_PIXELS:,} pixels.")
        yield _name_of(image), Picture((image.height, image.width), categories, instances[key])


def _name_of(image: _Image) -> str:
    return image_id(image.file_name or image.id)


def _instance(annotation: _Annotation, names: dict[str, str], place: str) -> Instance:
    if (category := names.get(str(annotation.category_id))) is None:
        raise TracecapError(f"{place}: category {annotation.category_id} is not in `categories`.")
    is_crowd, bbox = annotation.iscrowd in (1, "1"), None
    with suppress(msgspec.DecodeError):  # an outline is enough
        bbox = _boxes.decode(annotation.bbox)
    try:
        outline = _outlines.decode(annotation.segmentation)
        if isinstance(outline, RunLengths) or (outline and any(outline)):  # some tools write [[]]
            return Instance(category, outline, False, place, is_crowd, bbox)
        x, y, w, h = _boxes.decode(annotation.bbox)
    except msgspec.DecodeError as error:
        raise _bad_outline(place, error) from None
    corners = [x, y, x + w, y, x + w, y + h, x, y + h]
    return Instance(category, [corners], True, place, is_crowd, bbox)


def _bad_outline(place: str, error: Exception) -> TracecapError:
    return TracecapError(
        f"{place}: {error}. It needs a `segmentation` of polygons or run lengths, or a `bbox`."
    )
