"""Plain captions in COCO's and Karpathy's JSON, as narrative records without traces."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.annotations.json_stream import open_json
from tracecap.pipeline.readers.annotations.records import convert
from tracecap.store.image_ids import canonical_id

Record = dict[str, Any] | BadRecord | None
"""What stands at one place of a file: a narrative record, a fault, or nothing of use."""

_Image = TypeVar("_Image")
_SPLITS = {"restval": "train", "training": "train", "valid": "val", "validation": "val"}


class _CocoImage(msgspec.Struct):
    id: int | str
    file_name: str | None = None


class _Sentence(msgspec.Struct):
    raw: str | None = None
    tokens: list[str] = []


class _KarpathyImage(msgspec.Struct):
    filename: str
    split: str
    sentences: list[_Sentence]


def numbered(records: Iterator[Record]) -> Iterator[Record]:
    """Count each image's captions from 0, to stand in for annotators where there are none."""
    seen: Counter[str] = Counter()
    for record in records:
        if not isinstance(record, dict) or "annotator_id" in record:
            yield record
            continue
        try:
            name = canonical_id(record.get("image_id", ""))
        except BadRecord as problem:
            yield problem
        else:
            yield record | {"annotator_id": seen[name]}
            seen[name] += 1


def array_under(path: Path, key: str) -> Iterator[Any]:
    """The elements of one array in the file's top-level object; none if it has no such key."""
    with open_json(path) as stream:
        for found in stream.keys():  # noqa: SIM118
            if found == key:
                yield from stream.items()
                return
            stream.skip()


def coco_records(path: Path) -> Iterator[Record]:
    """One for each annotation. `images` may come before or after them, so it is read first."""
    names = {str(image.id): image.file_name or image.id for image in _images(path, _CocoImage)}
    for annotation in array_under(path, "annotations"):
        if not isinstance(annotation, dict) or "image_id" not in annotation:
            yield BadRecord("wrong field", "the annotation has no `image_id`.")
        elif "caption" not in annotation and "category_id" in annotation:
            raise TracecapError(
                f"{path} holds COCO's object annotations, not captions. Give captions_*.json."
            )
        elif not names:
            yield annotation
        elif (key := str(annotation["image_id"]).removesuffix(".0")) in names:
            yield annotation | {"image_id": names[key]}
        else:
            yield BadRecord("bad image id", f"no entry of `images` has the id {key}.")


def karpathy_records(path: Path, split: str | None) -> Iterator[Record]:
    """One for each sentence, which is None outside `split`."""
    splits = set()
    for image in _images(path, _KarpathyImage):
        splits.add(image.split)
        for sentence in image.sentences:
            caption = sentence.raw or " ".join(sentence.tokens)
            record = {"image_id": image.filename, "caption": caption}
            yield record if _includes(split, image.split) else None
    if not any(_includes(split, found) for found in splits):
        raise TracecapError(
            f"{path} has no image in the split '{split}'. Name one of its splits, as in "
            f"--annotations SPLIT=FILE: {', '.join(sorted(splits))}."
        )


def _includes(wanted: str | None, found: str) -> bool:
    if wanted is None:
        return True
    if wanted == "restval":
        return found == wanted
    return _SPLITS.get(wanted, wanted) == _SPLITS.get(found, found)


def _images(path: Path, kind: type[_Image]) -> Iterator[_Image]:
    for number, image in enumerate(array_under(path, "images"), 1):
        try:
            yield convert(image, kind)
        except BadRecord as problem:
            raise TracecapError(f"{path}, entry {number} of `images`: {problem}") from None
