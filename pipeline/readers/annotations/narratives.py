"""One record in the format of Localized Narratives, checked and turned into arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from tracecap.errors import BadRecord, TracecapError
from tracecap.files.text import open_text, utf8
from tracecap.pipeline.readers.annotations import records, short_points, traces
from tracecap.pipeline.readers.annotations.entries import Flags
from tracecap.pipeline.readers.annotations.records import MAX_LINE_BYTES
from tracecap.pipeline.readers.annotations.retiming import agrees, retimed
from tracecap.pipeline.readers.annotations.traces import Point, Trace, trace_of
from tracecap.store.image_ids import canonical_id
from tracecap.store.ragged import Ragged
from tracecap.store.tokens import tokenize

MAX_UTTERANCES = 5_000
MAX_TOKENS = 10_000
MAX_CHARACTERS = 200_000

_SLOWEST_WORD = 20  # as milliseconds, faster than any speech; as seconds, slower
_WORTH_COUNTING = 1 << 20  # bytes
_STAND_IN = [[Point(-1e300, 1e300, -1e300)]]
_STAND_IN_JSON = msgspec.json.encode(_STAND_IN)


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


class _Record(Flags, gc=False):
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
    return _narrative(record)


def parse_narratives(lines: Sequence[bytes]) -> Iterator[Narrative | BadRecord]:
    """What `parse_narrative` returns or raises for each line. Dozens at once are faster."""
    ready = _unremarkable(lines)
    for row, line in enumerate(lines):
        try:
            yield _narrative(*ready[row]) if row in ready else parse_narrative(line)
        except BadRecord as problem:
            yield problem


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


def _unremarkable(lines: Sequence[bytes]) -> dict[int, tuple[_Record, np.ndarray | None, Trace]]:
    """By row, the arguments of `_narrative` for the lines whose numbers can be read together."""
    apart = [(row, *parts) for row, line in enumerate(lines) if (parts := _set_apart(line))]
    if not apart:
        return {}
    rows, rests, located = zip(*apart, strict=True)
    if (points := short_points.read_points(located)) is None:
        return {}
    found = zip(rows, rests, _unremarkable_times(rests), traces.unremarkable(points), strict=True)
    return {row: (record, times, trace) for row, record, times, trace in found if trace}


def _set_apart(line: bytes) -> tuple[_Record, short_points.Located] | None:
    """The record without its trace, and the trace's text."""
    if len(line) > _WORTH_COUNTING or not (trace := short_points.locate(line)):
        return None
    try:
        record = _decode(b"".join((line[: trace.start], _STAND_IN_JSON, line[trace.stop :])))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    # If the stand-in is not there, what was found belongs to some inner object.
    return (record, trace) if record.traces == _STAND_IN else None


def _unremarkable_times(group: Sequence[_Record]) -> Sequence[np.ndarray | None]:
    """What `_times` gives for each record, unless it might refuse one."""
    timed = [record.timed_caption or [] for record in group]
    seconds = _seconds([item for items in timed for item in items])
    usual = (seconds >= traces.MIN_SECONDS) & (seconds <= traces.SURELY_SECONDS)
    if not (all(timed) and usual.all() and (seconds[0] <= seconds[1]).all()):
        return [None] * len(group)
    times = traces.milliseconds(seconds, "timed caption")
    return [each.T for each in Ragged.cut(times.T, [*map(len, timed)]).rows()]


def _narrative(
    record: _Record, times: np.ndarray | None = None, trace: Trace | None = None
) -> Narrative:
    if record.flag:
        raise BadRecord("flagged", f"it is marked {record.flag}.")
    name, utterances = canonical_id(record.image_id), _utterances(record)
    times = _times(record, utterances) if times is None else times
    caption = record.caption if record.caption and record.caption.strip() else " ".join(utterances)
    if record.timed_caption and not agrees(caption, utterances):
        utterances, times = retimed(caption, utterances, times)
    return Narrative(
        image_id=name,
        annotator_id=_annotator(record.annotator_id),
        caption=caption,
        utterances=utterances,
        starts=times[0],
        ends=times[1],
        trace=trace or traces.joined(record.traces or []),
    )


def _utterances(record: _Record) -> list[str]:
    timed, caption = record.timed_caption or [], record.caption or ""
    texts = [item.utterance for item in timed] or caption.split(maxsplit=MAX_UTTERANCES)
    spoken = " ".join(texts)
    if not (spoken.strip() or caption.strip()):
        raise BadRecord("no caption", "the record has no words in `caption` or `timed_caption`.")
    if len(texts) > MAX_UTTERANCES:
        raise BadRecord("too many utterances", f"the limit is {MAX_UTTERANCES:,} to a caption.")
    if _is_too_long(caption) or _is_too_long(spoken):
        raise BadRecord(
            "caption too long",
            f"the limits are {MAX_TOKENS:,} words and marks, and {MAX_CHARACTERS:,} characters.",
        )
    return texts


def _is_too_long(text: str) -> bool:
    if len(text) <= MAX_TOKENS:
        return False
    return len(text) > MAX_CHARACTERS or len(tokenize(text)) > MAX_TOKENS


def _times(record: _Record, texts: list[str]) -> np.ndarray:
    """(2, U) int32: the utterances' starts and ends."""
    if not record.timed_caption:
        return np.zeros((2, len(texts)), np.int32)
    seconds = _seconds(record.timed_caption)
    _check_pace(texts, seconds)
    times = traces.milliseconds(seconds, "timed caption")
    if (backwards := times[1] < times[0]).any():
        first = int(backwards.argmax())
        raise BadRecord(
            "utterance ends before it starts",
            f"`timed_caption[{first}]` runs from {seconds[0, first]:g} to {seconds[1, first]:g}.",
        )
    return times


def _seconds(timed: list[_Utterance]) -> np.ndarray:
    return np.array([[item.start_time for item in timed], [item.end_time for item in timed]])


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
