"""The captions in a JSON or JSON Lines file, each with its place. The layout is read off the
contents, never off the file's name.
"""

from __future__ import annotations

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import msgspec

from tracecap.errors import TracecapError, name_items
from tracecap.store.image_ids import image_id

_LAYOUTS = (
    "Give COCO results or captions JSON, JSON Lines with image_id and caption, "
    'or {"IMAGE_ID": ["caption", ...]}.'
)


@dataclass(frozen=True)
class Caption:
    image: str
    annotator: str | None
    text: str
    place: str

    @property
    def key(self) -> str:
        """Image ids hold no slash, so the image can be read back off a key."""
        return self.image if self.annotator is None else f"{self.image}/{self.annotator}"


class _Record(msgspec.Struct):
    image_id: int | str
    caption: str
    annotator_id: int | str | None = None


def read_captions(path: Path) -> list[Caption]:
    try:
        with _open_text(path) as file:
            captions = [_caption(path, place, record) for place, record in _records(path, file)]
    except UnicodeError as error:
        raise TracecapError(f"{path} is not Unicode text ({error}). Save it as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TracecapError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise TracecapError(f"{path} cannot be read: {error.strerror}.") from None
    if not captions:
        raise TracecapError(f"{path} holds no captions. {_LAYOUTS}")
    return captions


def _open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        opener: Any = gzip.open if file.read(2) == b"\x1f\x8b" else open
    with opener(path, "rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return opener(path, "rt", encoding=encoding)


def _records(path: Path, file: TextIO) -> Iterator[tuple[str, Any]]:
    first = next((line for line in file if line.strip()), None)
    file.seek(0)
    if first is None:
        return
    if not _is_record(first):
        yield from _document_records(path, _parse(path, file.read(), first_line=1))
        return
    for number, line in enumerate(file, 1):  # one at a time: with traces, these are gigabytes
        if text := line.lstrip("\ufeff").rstrip():  # joined files keep their byte order marks
            yield f"line {number}", _parse(path, text, first_line=number)


def _is_record(line: str) -> bool:
    try:
        return _has_record_fields(json.loads(line))
    except json.JSONDecodeError:
        return False


def _has_record_fields(value: Any) -> bool:
    return isinstance(value, dict) and ("image_id" in value or "caption" in value)


def _document_records(path: Path, document: Any) -> Iterator[tuple[str, Any]]:
    match document:
        case {"annotations": list(records)}:
            yield from ((f"annotation {n}", record) for n, record in enumerate(records, 1))
        case list():
            yield from ((f"entry {n}", record) for n, record in enumerate(document, 1))
        case dict() if _has_record_fields(document):
            yield "entry 1", document
        case dict() if all(isinstance(texts, list) for texts in document.values()):
            for name, texts in document.items():
                for n, text in enumerate(texts, 1):
                    yield f'caption {n} of "{name}"', {"image_id": name, "caption": text}
        case _:
            raise TracecapError(f"{path} is JSON, but not a file of captions. {_LAYOUTS}")


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise TracecapError(f"{path}, {place}: not valid JSON ({error.msg}). {_LAYOUTS}") from None
    except KeyError as error:
        raise TracecapError(
            f"{path}, in the JSON from line {first_line}: an object repeats the key "
            f"{error.args[0]}. Give each key once."
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last value of a repeated key, and lose the others in silence."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        raise KeyError(name_items([f'"{key}"' for key in fields if counts[key] > 1]))
    return fields


def _caption(path: Path, place: str, fields: Any) -> Caption:
    try:
        record = msgspec.convert(fields, _Record, strict=False)  # pandas writes 42 as 42.0
    except msgspec.ValidationError as error:
        raise TracecapError(
            f"{path}, {place}: {error}. Each record needs an image_id and a caption that is text."
        ) from None
    annotator = "" if record.annotator_id is None else str(record.annotator_id).strip()
    return Caption(image_id(record.image_id), annotator or None, record.caption, place)
