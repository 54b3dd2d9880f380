"""A file of predictions or of references, as the pipeline's readers give it."""

from __future__ import annotations

import logging
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.execution.report import HARMLESS
from tracecap.pipeline.readers.annotations import records
from tracecap.pipeline.readers.annotations.entries import Entry, entry_of
from tracecap.pipeline.readers.annotations.formats import open_annotations
from tracecap.pipeline.readers.annotations.options import ReadingOptions
from tracecap.store.image_ids import canonical_id

NAMESAKES = "one name in two folders"
MAX_CHARACTERS = 30_000
"""In a caption, which is some 5,000 words. The PTB tokenizer can take quadratic time."""

log = logging.getLogger(__name__)


class Caption(NamedTuple):
    name: str
    """The image, as the file spells it."""
    image: str
    other_ids: dict[str, str]
    annotator: str | None
    text: str
    place: str
    reason: str
    """Why `build-supervision` would pass over it, if it would."""
    detail: str

    @property
    def key(self) -> str:
        return self.image if self.annotator is None else f"{self.image}/{self.annotator}"

    @property
    def is_usable(self) -> bool:
        """As a reference: it is no placeholder, and is not flagged."""
        return self.reason not in HARMLESS

    def named_by(self, way: str) -> Caption:
        """By one of its other ids, if it has that, which no namesake shares."""
        if way not in self.other_ids:
            return self
        reason = "" if self.reason == NAMESAKES else self.reason
        return self._replace(image=self.other_ids[way], reason=reason)


class _Word(msgspec.Struct):
    utterance: str


class _Record(msgspec.Struct):
    image_id: int | float | str
    caption: str
    annotator_id: int | str | None = None


def read_captions(path: Path, options: ReadingOptions, flags: str = "--") -> list[Caption]:
    """A score over some of them would pass for one over all, so a bad record is an error.

    `flags` is how the flags begin that name this file's columns.
    """
    respelt = partial(re.sub, "--(?=(image|caption)-column)", flags)
    try:
        file = open_annotations(path, None, options)
        for note in file.notes:
            log.info(respelt(note))
        places = ((f"{file.unit} {n}", held) for n, held in enumerate(file.places, 1))
        return [_caption(path, place, each) for place, held in places for each in held]
    except TracecapError as error:
        raise TracecapError(respelt(str(error))) from None


def _caption(path: Path, place: str, held: Entry | BadRecord) -> Caption:
    if (entry := entry_of(held)) is None:
        raise TracecapError(f"{path}, {place}: {held}")
    try:
        fields = records.load(entry.record) if isinstance(entry.record, bytes) else entry.record
        record = records.convert(_with_spoken_words(fields), _Record)
        image = canonical_id(record.image_id)
        if len(record.caption) > MAX_CHARACTERS:
            raise BadRecord("caption too long", f"the limit is {MAX_CHARACTERS:,} characters.")
    except BadRecord as problem:
        raise TracecapError(f"{path}, {place}: {problem}") from None
    annotator = "" if entry.numbered or record.annotator_id is None else str(record.annotator_id)
    skip = held.args if isinstance(held, BadRecord) else ("", "")
    names = str(record.image_id), image, entry.other_ids, annotator.strip() or None
    return Caption(*names, record.caption, place, *skip)


def _with_spoken_words(fields: Any) -> Any:
    """A narrative may have only its timed words."""
    match fields:
        case {"timed_caption": [_, *_] as timed} if not fields.get("caption"):
            words = records.convert(timed, list[_Word])
            return fields | {"caption": " ".join(word.utterance for word in words)}
    return fields
