"""From the frames of a caption's letters to the `timed_caption` of a narrative."""

from itertools import groupby

import numpy as np

from tracecap.pipeline.speech.activity import FRAME, after_pauses
from tracecap.pipeline.speech.alignment import heard
from tracecap.pipeline.speech.passages import Passage
from tracecap.pipeline.speech.spelling import spelt
from tracecap.pipeline.speech.transcripts import Transcript, Utterance

_FADE = 8  # frames that a word lasts after its last letter has begun, if no other follows


def timed(caption: str, speech: Passage) -> Transcript:
    """An utterance for each word. One that was not said takes no time, after the one before."""
    words = caption.split()
    parts = [*map(spelt, words)]
    flat = [part for each in parts for part in each]
    spans = _with_misheard(speech.aligned(flat).spans, flat, heard(speech.letters))
    pauses = np.append(after_pauses(speech.frames), len(speech) + 1)
    spans[:, 1] = np.minimum(spans[:, 1], pauses[pauses.searchsorted(spans[:, 0], "right")])
    owners = np.repeat(np.arange(len(words)), [*map(len, parts)])
    frames = np.zeros((len(words), 2), int)
    for word in (said := np.unique(owners[is_said := spans[:, 0] < spans[:, 1]])):
        own = spans[is_said & (owners == word)]
        frames[word] = speech.frames[own[0, 0]], speech.frames[own[-1, 1] - 1] + 1
    limits = [*frames[said[1:], 0], *speech.frames[-1:] + 1][: len(said)]
    frames[said, 1] = np.minimum(frames[said, 1] + _FADE, limits)
    opening = frames[said[0], 0] if len(said) else 0
    in_order = np.maximum.accumulate(frames.ravel().clip(opening)).reshape(-1, 2)
    seconds = (in_order * FRAME).round(2).tolist()
    return Transcript(caption, [Utterance(w, *at) for w, at in zip(words, seconds, strict=True)])


def _with_misheard(spans: np.ndarray, words: list[str], letters: np.ndarray) -> np.ndarray:
    """Words that were skipped share the speech between their neighbours, if there is any.

    So a name that was misheard, or a better word for what was said, has the time of that.
    """
    spans = spans.copy()
    for is_skipped, run in groupby(range(len(words)), lambda at: spans[at, 0] == spans[at, 1]):
        if not is_skipped:
            continue
        first, *_ = places = [*run]
        after = spans[first - 1, 1] if first else 0
        before = spans[places[-1] + 1, 0] if places[-1] + 1 < len(words) else np.inf
        if len(free := letters[(after <= letters) & (letters < before)]) > len(places):
            sizes = np.cumsum([0, *(len(words[at]) for at in places)])
            edges = np.append(free, free[-1] + 1)[sizes * len(free) // sizes[-1]]
            spans[places] = np.column_stack([edges[:-1], edges[1:]])
    return spans
