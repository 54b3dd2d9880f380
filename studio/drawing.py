"""A drawing on the page, its caption, and the narrative record that the two make."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from tracecap import Caption, Captioner, Regions
from tracecap.errors import TracecapError
from tracecap.evaluation.stretches import stretches
from tracecap.model.vocabulary import detokenize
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


def describe(captioner: Captioner, regions: Regions, drawing: Drawing) -> dict[str, Any]:
    """All that the page shows of a caption. The model reads the very trace that can be saved."""
    tau_ms = milliseconds(captioner.tau if drawing.tau is None else drawing.tau)
    traces = paced(drawing.traces, tau_ms, milliseconds(captioner.tau))
    windows = _point_windows(captioner, traces)
    caption = captioner.caption(regions, traces if windows else None)
    spelt = spellings([word.text for word in caption.words])
    words = [
        {
            "text": text,
            "sentence": word.sentence,
            "content": word.is_content,
            "weights": attention.astype(float).round(4).tolist(),
        }
        for word, text, attention in zip(caption.words, spelt, caption.attention, strict=True)
    ]
    return {
        "words": words,
        "sentences": windows and point_sentences(windows, stretches(caption, _count(windows))),
        "record": {
            "caption": caption.text,
            "timed_caption": _timed(caption, spelt, captioner.tau) if windows else [],
            "traces": traces,
            "voice_recording": "",
        },
    }


def spellings(tokens: list[str]) -> list[str]:
    """Each token as it stands in the caption's text, with its capital and the space before it."""
    later = (detokenize(pair)[len(detokenize(pair[:1])) :] for pair in pairwise(tokens))
    return [detokenize(tokens[:1]), *later] if tokens else []


def _point_windows(captioner: Captioner, traces: Traces) -> list[np.ndarray]:
    """The window of each point. Checked here, so that a refusal speaks of the page, not flags."""
    if not (traces and captioner.reads_trace):
        if captioner.needs_trace:
            raise TracecapError("This run follows a trace. Draw on the picture first.")
        return []
    tau_ms, most = milliseconds(captioner.tau), captioner.config.data.max_windows
    strokes = [np.array([round(1000 * p["t"]) // tau_ms for p in stroke]) for stroke in traces]
    if (count := _count(strokes)) > most:
        raise TracecapError(
            f"The drawing makes {count:,} windows, and this run reads up to {most:,}. "
            "Undo a stroke, or raise τ."
        )
    return strokes


def _count(strokes: list[np.ndarray]) -> int:
    return 1 + max(int(windows.max()) for windows in strokes)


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
