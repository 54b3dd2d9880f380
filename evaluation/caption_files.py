"""A file of predictions or of references, as the pipeline's readers give it."""

from __future__ import annotations

import logging
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.execution.report import HARMLESS, NOT_DESCRIBED
from tracecap.pipeline.readers.annotations import records
from tracecap.pipeline.readers.annotations.entries import Entry, Flags, entry_of
from tracecap.pipeline.readers.annotations.opening import open_annotations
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


class _Record(Flags):
    image_id: int | float | str
    caption: str | None = None
    annotator_id: int | str | None = None
    timed_caption: Any = None

    @property
    def text(self) -> str | None:
        """A narrative may have only its timed words."""
        if self.caption or not self.timed_caption:
            return self.caption
        return " ".join(word.utterance for word in records.convert(self.timed_caption, list[_Word]))


def read_captions(path: Path, options: ReadingOptions, *, predicted: bool = False) -> list[Caption]:
    """A score over some of them would pass for one over all, so a bad record is an error."""
    respelt = partial(
        re.sub, "--(?=(image|caption)-column)", "--prediction-" if predicted else "--"
    )
    captions, place = [], ""
    try:
        file = open_annotations(path, None, options)
        for note in file.notes:
            log.info(respelt(note))
        for number, held in enumerate(file.places, 1):
            place = f"{file.unit} {number}"
            captions += [_caption(each, place, predicted) for each in held]
    except BadRecord as problem:
        raise TracecapError(f"{path}, {place}: {problem}") from None
    except TracecapError as error:
        raise TracecapError(respelt(str(error))) from None
    return captions


def _caption(held: Entry | BadRecord, place: str, predicted: bool) -> Caption:
    reason, detail = held.args if isinstance(held, BadRecord) else ("", "")
    if (entry := entry_of(held)) is None:
        raise BadRecord(reason, detail)
    fields = records.load(entry.record) if isinstance(entry.record, bytes) else entry.record
    record = records.convert(fields, _Record)
    reason = "flagged" if record.flag else reason
    if (text := record.text) is None:
        if predicted:
            raise BadRecord("no caption", 'it is null or missing. An empty one is "".')
        text, reason = "", NOT_DESCRIBED
    if len(text) > MAX_CHARACTERS:
        raise BadRecord("caption too long", f"the limit is {MAX_CHARACTERS:,} characters.")
    ids = {way: canonical_id(each) for way, each in entry.other_ids.items() if "/" not in each}
    annotator = "" if entry.numbered or record.annotator_id is None else str(record.annotator_id)
    names = str(record.image_id), canonical_id(record.image_id), ids, annotator.strip() or None
    return Caption(*names, text, place, reason, detail)
