"""One record in the format of Localized Narratives, checked and turned into arrays."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers import records, traces
from tracecap.pipeline.readers.records import MAX_LINE_BYTES
from tracecap.pipeline.readers.text import open_text, utf8
from tracecap.pipeline.readers.traces import Point, Trace, trace_of
from tracecap.store.image_ids import canonical_id

__all__ = [
    "MAX_LINE_BYTES",
    "Narrative",
    "Trace",
    "parse_narrative",
    "read_trace",
    "refused_line",
    "trace_of",
]

MAX_UTTERANCES = 5_000

_SLOWEST_WORD = 20  # as milliseconds, faster than any speech; as seconds, slower
_WORTH_COUNTING = 1 << 20  # bytes
_REFUSED = "tracecap:refused"


@dataclass(frozen=True)
class Narrative:
    image_id: str
    annotator_id: int | None
    caption: str
    utterances: list[str]
    starts: np.ndarray
    """(U,) int32 milliseconds. All zero for a caption without timings."""
    ends: np.ndarray
    """(U,) int32 milliseconds."""
    trace: Trace


class _Utterance(msgspec.Struct, gc=False):
    utterance: str
    start_time: float
    end_time: float


class _Record(msgspec.Struct, gc=False):
    image_id: str | int | float
    annotator_id: int | None = None
    caption: str | None = None
    timed_caption: list[_Utterance] | None = None
    traces: list[list[Point]] | None = None


_decode = msgspec.json.Decoder(_Record).decode


def parse_narrative(line: bytes) -> Narrative:
    """The narrative on one line of JSON. Raises BadRecord."""
    _check_size(line)
    try:
        record = _decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        record = _decode_leniently(line)
    name = canonical_id(record.image_id)
    utterances, times = _speech(record)
    return Narrative(
        image_id=name,
        annotator_id=_annotator(record.annotator_id),
        caption=record.caption
        if record.caption and record.caption.strip()
        else " ".join(utterances),
        utterances=utterances,
        starts=times[0],
        ends=times[1],
        trace=traces.joined(record.traces or []),
    )


def refused_line(problem: BadRecord) -> bytes:
    """A line on which `parse_narrative` raises `problem`, to stand in for an unusable record."""
    return msgspec.json.encode({_REFUSED: [problem.reason, problem.detail]})


def read_trace(path: Path) -> Trace:
    """The trace in a file that holds one narrative record, or just its `traces`."""
    with open_text(path) as file:
        data = utf8(file.read(MAX_LINE_BYTES + 1))
    advice = "Give one narrative record, or just its `traces`."
    if len(data) > MAX_LINE_BYTES:
        raise TracecapError(f"{path} is over {MAX_LINE_BYTES >> 20} MiB. {advice}")
    try:
        return trace_of(_traces_in(records.load(data)))
    except BadRecord as problem:
        cause = "it holds several records." if problem.detail.startswith("Extra data") else problem
        raise TracecapError(f"{path}: {cause} {advice}") from None


def _check_size(line: bytes) -> None:
    """Refuse before decoding, which takes twenty times the memory of a line of empty lists."""
    if len(line) > MAX_LINE_BYTES:
        raise records.too_long()
    if len(line) > _WORTH_COUNTING and line.count(b"]") + line.count(b"}") > 3 * traces.MAX_POINTS:
        raise BadRecord("too many points", f"the limit is {traces.MAX_POINTS:,} to a trace.")


def _decode_leniently(line: bytes) -> _Record:
    value = records.load(line)
    if isinstance(value, dict):
        match value.get(_REFUSED):
            case [str(reason), str(detail)]:
                raise BadRecord(reason, detail)
        value["traces"] = traces.as_segments(value.get("traces"))
        value |= {key: None for key in ("annotator_id", "timed_caption") if value.get(key) == ""}
    record = records.convert(value, _Record)
    try:
        msgspec.msgpack.encode([str(record.image_id), record.caption, record.timed_caption])
    except UnicodeEncodeError:
        raise BadRecord("not UTF-8", "the text holds half of a surrogate pair.") from None
    return record


def _annotator(number: int | None) -> int | None:
    if number is not None and not -(2**31) <= number < 2**31:
        raise BadRecord("wrong field", "`annotator_id` does not fit 32 bits. Number them from 0.")
    return number


def _speech(record: _Record) -> tuple[list[str], np.ndarray]:
    """The utterances, and (2, U) int32: their starts and ends."""
    timed, caption = record.timed_caption or [], record.caption or ""
    texts = [item.utterance for item in timed] or caption.split(maxsplit=MAX_UTTERANCES)
    if not any(map(str.strip, texts)):
        raise BadRecord("no caption", "the record has no words in `caption` or `timed_caption`.")
    if len(texts) > MAX_UTTERANCES:
        raise BadRecord("too many utterances", f"the limit is {MAX_UTTERANCES:,} to a caption.")
    if not timed:
        return texts, np.zeros((2, len(texts)), np.int32)
    seconds = np.array([[item.start_time for item in timed], [item.end_time for item in timed]])
    _check_pace(texts, seconds)
    times = traces.milliseconds(seconds, "timed caption")
    if (backwards := times[1] < times[0]).any():
        first = int(backwards.argmax())
        raise BadRecord(
            "utterance ends before it starts",
            f"`timed_caption[{first}]` runs from {seconds[0, first]:g} to {seconds[1, first]:g}.",
        )
    return texts, times


def _check_pace(texts: list[str], seconds: np.ndarray) -> None:
    if not traces.SURELY_SECONDS < (latest := seconds.max()) <= 1000 * traces.MAX_SECONDS:
        return
    per_word = (seconds[1] - seconds[0]) / [len(text.split()) or 1 for text in texts]
    if (spoken := per_word[per_word > 0]).size and np.median(spoken) >= _SLOWEST_WORD:
        raise traces.in_milliseconds("timed caption", latest)


def _traces_in(value: object) -> object:
    match value:
        case {"traces": found} | [{"traces": found}]:
            return found
        case [{"traces": _}, *_]:
            raise BadRecord("too many records", "the array holds several narratives.")
        case dict():
            raise BadRecord("no trace", "the record has no `traces`.")
    return value
