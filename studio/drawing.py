"""A drawing on the page, its caption, and the narrative record that the two make."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from tracecap import Caption, Captioner, Regions, TracecapError
from tracecap.store.tau import milliseconds
from tracecap.studio.colouring import point_sentences
from tracecap.studio.guards import Refused

MAX_BYTES = 2 << 20
MAX_POINTS = 20_000
MAX_SECONDS = 300
TOO_LONG = (
    f"The drawing is too long: the limits are {MAX_POINTS:,} points and {MAX_SECONDS} seconds. "
    "Undo a stroke."
)

Share = Annotated[float, Meta(ge=-1, le=2)]
Reply = dict[str, Any]
Traces = list[list[dict[str, float]]]


class Point(msgspec.Struct, gc=False):
    x: Share
    y: Share
    t: Annotated[float, Meta(ge=0)]


class Drawing(msgspec.Struct):
    picture: str
    traces: list[list[Point]] = []
    tau: float | None = None


def parse_drawing(body: bytes) -> Drawing:
    try:
        drawing = msgspec.json.decode(body, type=Drawing)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise TracecapError(f"The request is not a drawing: {error}.") from None
    times = [point.t for stroke in drawing.traces for point in stroke]
    if len(times) > MAX_POINTS or max(times, default=0) > MAX_SECONDS:
        raise Refused(413, TOO_LONG)
    return drawing


def paced(strokes: list[list[Point]], tau_ms: int, run_tau_ms: int) -> Traces:
    """The strokes, sped up or slowed down so that the run's τ cuts them as `tau_ms` would have.

    A record has no field for τ. This way it needs none: it gives the same caption by itself.
    Rounding down keeps every point in its window. At the run's τ, the times are as drawn.
    """
    first = min((round(1000 * point.t) for stroke in strokes for point in stroke), default=0)

    def seconds(point: Point) -> float:
        return (round(1000 * point.t) - first) * run_tau_ms // tau_ms / 1000

    return [[{"x": p.x, "y": p.y, "t": seconds(p)} for p in stroke] for stroke in strokes if stroke]


def describe(captioner: Captioner, regions: Regions, drawing: Drawing) -> Iterator[Reply]:
    """All that the page shows of a caption, again each time that it grows.

    The model reads the very trace that can be saved.
    """
    tau = drawing.tau if captioner.config and drawing.tau is not None else captioner.tau
    traces = paced(drawing.traces, milliseconds(tau), milliseconds(captioner.tau))
    followed = _is_followed(captioner, traces)
    for caption in captioner.stream(regions, traces if followed else None):
        yield _reply(caption, traces, followed, captioner.tau)


def _reply(caption: Caption, traces: Traces, followed: bool, tau: float) -> Reply:
    spelt = caption.spellings
    words = [
        {
            "text": text,
            "sentence": word.sentence,
            "content": word.is_content,
            "weights": rounded(attention),
        }
        for word, text, attention in zip(caption.words, spelt, caption.attention, strict=True)
    ]
    return {
        "words": words,
        "boxes": rounded(caption.boxes),
        "sentences": point_sentences(caption, traces, milliseconds(tau)) if followed else [],
        "record": {
            "caption": caption.text,
            "timed_caption": _timed(caption, spelt, tau) if followed else [],
            "traces": traces,
            "voice_recording": "",
        },
    }


def rounded(values: np.ndarray) -> list[Any]:
    return values.astype(float).round(4).tolist()


def _is_followed(captioner: Captioner, traces: Traces) -> bool:
    """Whether the trace steers the caption. A refusal here speaks of the page, and not of flags."""
    if not (traces and captioner.reads_trace):
        if captioner.needs_trace:
            raise TracecapError("This run follows a trace. Draw on the picture first.")
        return False
    last = max(round(1000 * point["t"]) for stroke in traces for point in stroke)
    count = 1 + last // milliseconds(captioner.tau)
    if captioner.config and count > (most := captioner.config.data.max_windows):
        raise TracecapError(
            f"The drawing makes {count:,} windows, and this run reads up to {most:,}. "
            "Undo a stroke, or raise τ."
        )
    return True


def _timed(caption: Caption, spelt: list[str], tau: float) -> list[dict[str, Any]]:
    """Nobody spoke, so the words that were placed at one window share its time evenly."""
    utterances: list[tuple[str, int]] = []
    for word, text in zip(caption.words, spelt, strict=True):
        if utterances and not (text.startswith(" ") or text.isalnum()):  # punctuation
            utterances[-1] = (utterances[-1][0] + text, utterances[-1][1])
        else:
            utterances.append((text.strip(), word.window or 0))
    sharing, timed = Counter(window for _, window in utterances), []
    earlier: Counter[int] = Counter()
    for text, window in utterances:
        start, end = (tau * (window + (earlier[window] + n) / sharing[window]) for n in (0, 1))
        timed.append({"utterance": text, "start_time": round(start, 3), "end_time": round(end, 3)})
        earlier[window] += 1
    return timed
