"""JSON objects that each give an image and its captions, under whatever keys."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.annotations.entries import PLACEHOLDER, Entry, Place, texts_of
from tracecap.pipeline.readers.annotations.formats.columns import (
    FILE_NAME,
    SAMPLE_ROWS,
    Columns,
    names_image,
)
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import image_id

ARRAYS = ("images", "annotations", "data", "items", "records", "results")
"""The keys under which a whole set keeps its records."""
_MOST_KEYS = 1000


def is_record(fields: dict[str, Any], options: ReadingOptions) -> bool:
    """Whether an object is about one image, and so is not a whole set."""
    if "image_id" not in fields and any(isinstance(fields.get(key), list) for key in ARRAYS):
        return False
    scalars = {
        key: str(value) for key, value in fields.items() if isinstance(value, str | int | float)
    }
    if any(FILE_NAME.fullmatch(key) or key.isdecimal() for key in scalars):
        return False
    return any(names_image(k, options) or FILE_NAME.fullmatch(v) for k, v in scalars.items())


def is_narrative(record: dict[str, Any]) -> bool:
    return bool(record.get("timed_caption") or record.get("traces"))


class Keys:
    """Records as the rows of a table whose header is their keys."""

    def __init__(self, path: Path, records: Iterable[Any], options: ReadingOptions) -> None:
        keys, sample = _sample(records)
        if not keys:
            raise TracecapError(f"{path} holds no captions.")
        if any(map(is_narrative, sample)):
            keys += [] if "caption" in keys else ["caption"]
            image = options.image_column or ("image_id" if "image_id" in keys else None)
            captions = options.caption_column or ("caption",)
            options = ReadingOptions(image_column=image, caption_column=captions)
        rows = [[_shown(record.get(key)) for key in keys] for record in sample]
        self._keys, self.columns = keys, Columns(str(path), keys, rows, options)
        same_image = replace(options, image_column=str(self.columns.image + 1))
        self._widened = partial(Columns, str(path), rows=[], options=same_image)

    def read(self, record: Any, numbered: bool = False) -> Place:
        """A record that is in our own format already is kept whole."""
        if not isinstance(record, dict):
            return [BadRecord("wrong field", "it is not a JSON object.")]
        if "caption" in self._keys and record.keys() - self._keys and len(self._keys) < _MOST_KEYS:
            self._keys = [*dict.fromkeys([*self._keys, *record])][:_MOST_KEYS]  # a flag may be rare
            self.columns = self._widened(self._keys)
        cells = [record.get(key) for key in self._keys]
        image, caption = cells[self.columns.image], cells[self.columns.captions[0]]
        if is_narrative(record):
            named = {"image_id": image, "caption": caption}
            record = record | {key: new for key, new in named.items() if record.get(key) != new}
            return [Entry(record, {}, path=str(image))]
        own, read = record.get("image_id"), [self._keys[at] for at in self.columns.captions]
        is_ours = read == ["caption"] and image_id(str(image)) == image_id(str(own))
        if is_ours and _is_one_text(caption) and not self.columns.flag(cells):
            return [Entry(record, numbered=numbered, **self.columns.whereabouts(cells))]
        return self.columns.read(cells)


def _is_one_text(caption: object) -> bool:
    """Neither a list nor a placeholder. In our own format, an empty caption is a fault."""
    if not isinstance(caption, str):
        return not isinstance(caption, list | dict)
    text = caption.strip()
    return not text or (texts_of(text) == [text] and not PLACEHOLDER.fullmatch(text))


def _sample(records: Iterable[Any]) -> tuple[list[str], list[dict[str, Any]]]:
    """The first records, and each that has a new key: ExifTool leaves out what a picture lacks."""
    keys: dict[str, None] = {}
    sample = []
    for number, record in enumerate(records, 1):
        if isinstance(record, dict) and (number <= SAMPLE_ROWS or record.keys() - keys):
            keys |= dict.fromkeys(record)
            sample.append(record)
        enough = number >= SAMPLE_ROWS and ("caption" in keys or not keys)
        if enough or len(keys) > _MOST_KEYS or any(map(is_narrative, sample[-1:])):
            break
    return [*keys][:_MOST_KEYS], sample


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, int | float) else " ".join(texts_of(value)[:1])
