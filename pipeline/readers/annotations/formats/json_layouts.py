"""Narratives and captions in JSON: records, COCO's and Karpathy's sets, and names with captions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, starmap, tee
from pathlib import Path
from typing import Any, TypeVar

import ijson
import msgspec

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.annotations.entries import (
    AnnotationFile,
    Flags,
    Place,
    Skipped,
    captioned,
    entry_of,
)
from tracecap.pipeline.readers.annotations.formats.columns import (
    FILE_NAME,
    ID,
    SAMPLE_ROWS,
    names_image,
)
from tracecap.pipeline.readers.annotations.formats.json_records import ARRAYS, Keys, is_record
from tracecap.pipeline.readers.annotations.formats.json_values import parsed
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.pipeline.readers.annotations.records import MAX_NESTING, convert

_Image = TypeVar("_Image")
_SPLITS = {"restval": "train", "training": "train", "valid": "val", "validation": "val"}


class _CocoImage(msgspec.Struct):
    id: int | str
    file_name: str | None = None


class _Sentence(Flags):
    raw: str | None = None
    tokens: tuple[str, ...] = ()


class _KarpathyImage(msgspec.Struct):
    filename: str
    split: str
    sentences: list[_Sentence]
    filepath: str | None = None
    imgid: int | str | None = None
    cocoid: int | str | None = None


class Document:
    def __init__(self, path: Path, options: ReadingOptions) -> None:
        self._path, self._options = path, options
        self._parsed = partial(parsed, path, options.encoding)

    def open(self, split: str | None) -> AnnotationFile:
        array, fields = self._outline()
        if array in ("images", "annotations"):
            image = next(self._items("images.item"), None)
            if isinstance(image, dict) and "sentences" in image:
                return AnnotationFile("sentence", [], self._karpathy(split))
            annotations = self._items("annotations.item")
            if (first := next(annotations, None)) or not image:
                return self._coco(first, annotations)
        if array is not None:
            return self._records(partial(self._items, f"{array}.item".lstrip(".")))
        if is_record(fields, self._options) or not all(starmap(_is_pair, fields.items())):
            return self._records(partial(self._items, ""))
        if any(names_image(key, self._options) for key in fields):
            raise TracecapError(
                f"{self._path} is JSON of whole columns, and not of records. From pandas, save "
                "with to_json(orient='records', lines=True)."
            )
        return self._records(self._pairs)

    def _outline(self) -> tuple[str | None, dict[str, Any]]:
        """The key of the array of records ("" for a bare one), or else the first keys' values."""
        events, fields = self._parsed(ijson.parse_coro, level=MAX_NESTING), dict[str, Any]()
        if next(events)[1] == "start_array":
            return "", {}
        for _, event, key in (each for each in events if not each[0]):
            if event != "map_key" or len(fields) == SAMPLE_ROWS:
                break
            _, event, fields[key] = next(events)
            if key in ARRAYS and event == "start_array" and fields.get("image_id") is None:
                return key, {}
        return None, fields

    def _items(self, prefix: str) -> Iterator[Any]:
        return self._parsed(ijson.items_coro, prefix, level=prefix.count(".") + bool(prefix))

    def _pairs(self) -> Iterator[Any]:
        for key, value in self._parsed(ijson.kvitems_coro, "", level=1):
            yield (
                {"key": key} | value
                if isinstance(value, dict)
                else {"image": key, "captions": value}
            )

    def _records(self, read: Callable[[], Iterator[Any]]) -> AnnotationFile:
        keys = Keys(self._path, read(), self._options)
        return AnnotationFile("record", [keys.columns.note()], map(keys.read, read()))

    def _images(self, kind: type[_Image]) -> Iterator[_Image]:
        for number, image in enumerate(self._items("images.item"), 1):
            try:
                yield convert(image, kind)
            except BadRecord as fault:
                raise TracecapError(f"{self._path}, entry {number} of `images`: {fault}") from None

    def _karpathy(self, split: str | None) -> Iterator[Place]:
        splits = set()
        for image in self._images(_KarpathyImage):
            splits.add(image.split)
            given = {"imgid": image.imgid, "cocoid": image.cocoid}
            ids = {key: str(value) for key, value in given.items() if value is not None}
            fields = {"other_ids": ids, "path": f"{image.filepath or '.'}/{image.filename}"}
            wanted = _includes(split, image.split)
            for each in image.sentences:
                texts = [each.raw or " ".join(each.tokens)]
                yield captioned(image.filename, texts, {}, each.flag, **fields) if wanted else []
        if not any(_includes(split, found) for found in splits):
            raise TracecapError(
                f"{self._path} has no image in the split '{split}'. Name one of its splits, as in "
                f"--annotations SPLIT=FILE: {', '.join(sorted(splits))}."
            )

    def _coco(self, first: Any, rest: Iterator[Any]) -> AnnotationFile:
        """`images` may come before or after the annotations, so it is read on its own."""
        if isinstance(first, dict) and "category_id" in first and "caption" not in first:
            raise TracecapError(
                f"{self._path} has COCO's object annotations. Give captions_*.json."
            )
        names = {str(image.id): image.file_name or image.id for image in self._images(_CocoImage)}
        options = replace(self._options, image_column="image_id") if names else self._options
        sample, annotations = tee(chain([first], rest))
        keys = Keys(self._path, sample, options)
        places = (_annotation(each, names, keys) for each in annotations)
        return AnnotationFile("annotation", [keys.columns.note()], places)


def _is_pair(key: str, value: object) -> bool:
    """Whether they may be an image and its captions. An array or object comes as None."""
    return bool(FILE_NAME.fullmatch(key) or ID.fullmatch(key) or not value or " " in str(value))


def _annotation(record: Any, names: dict[str, int | str], keys: Keys) -> Place:
    if not isinstance(record, dict) or (names and "image_id" not in record):
        return [BadRecord("wrong field", "the annotation has no `image_id`.")]
    if (key := str(record.get("image_id")).removesuffix(".0")) in names:
        record = record | {"image_id": names[key]}
    elif names:
        why = f"no entry of `images` has the id {key}."
        return [Skipped("bad image id", why, entry_of(held)) for held in keys.read(record)]
    place = keys.read(record, numbered="annotator_id" not in record)
    for entry in filter(None, map(entry_of, place if names else [])):
        entry.other_ids["id"] = key
    return place


def _includes(wanted: str | None, found: str) -> bool:
    found = found.strip(" .").lower()
    if wanted is None or wanted == "restval":
        return wanted in (None, found)
    return _SPLITS.get(wanted.lower(), wanted.lower()) == _SPLITS.get(found, found)
