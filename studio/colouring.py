"""Which sentence's colour each point of a drawing has.

P: points. S: sentences. R: regions.
"""

import numpy as np

from tracecap import Caption
from tracecap.model.steering.window_sentences import stretches

_REACH = 0.05  # of the picture. A loop goes round a thing, and so passes outside its box.
_ANYWHERE = 0.05  # the density that a sentence has where it does not look
_ON_TIME = 0.3  # nats for each window, so that time decides where attention cannot
_CHANGE = 0.7  # nats, for a change of colour within a stroke


def point_sentences(
    caption: Caption, traces: list[list[dict[str, float]]], tau_ms: int
) -> list[list[int]]:
    """For each stroke, the sentence about each of its points, or -1. Times start at 0."""
    points = np.array([(p["x"], p["y"], round(1000 * p["t"])) for each in traces for p in each])
    ends = np.cumsum([len(stroke) for stroke in traces])[:-1]
    sentences = np.full(len(points), -1)
    if caption.point_sentences is not None:
        sentences[points[:, 2].argsort(kind="stable")] = caption.point_sentences
    elif caption.words:
        windows = points[:, 2] / tau_ms
        fit = _fit(caption, points[:, :2], windows.astype(int))
        sentences = np.concatenate([*map(_best_path, np.split(fit, ends), np.split(windows, ends))])
    return [stroke.tolist() for stroke in np.split(sentences, ends)]


def _fit(caption: Caption, places: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(P, S): how well each sentence suits each point, mainly by where its content words look.

    Time alone would be wrong for a hand that comes back to a thing, which is not said twice.
    """
    words = [(word.sentence, word.is_content) for word in caption.words]
    sentence, content = np.array(words).T
    numbers = np.arange(sentence.max() + 1)
    members = (sentence == numbers[:, None]) * content
    looks = members @ caption.attention / members.sum(1, keepdims=True).clip(min=1)  # (S, R)
    on_time = stretches(caption, windows.max() + 1)[windows, None] == numbers
    return np.log(_densities(places, caption.boxes) @ looks.T + _ANYWHERE) + _ON_TIME * on_time


def _densities(places: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(P, R): even within a box and fading outside it. A large box is spread thin."""
    low, high = boxes[:, :2], boxes[:, 2:]
    outside = np.maximum(low - places[:, None], places[:, None] - high).clip(min=0)
    return np.exp(-0.5 * ((outside / _REACH) ** 2).sum(-1)) / (high - low + 2 * _REACH).prod(-1)


def _best_path(fit: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(P,): Viterbi's path along one stroke. A point counts for the time that it stands for."""
    lasts = np.abs(np.diff(windows, append=windows[-1])) + 1e-3
    totals = fit * lasts[:, None]
    for n in range(1, len(totals)):
        totals[n] += np.maximum(totals[n - 1], totals[n - 1].max() - _CHANGE)
    path = [totals[-1].argmax()]
    for earlier in totals[-2::-1]:
        path.append(path[-1] if earlier[path[-1]] >= earlier.max() - _CHANGE else earlier.argmax())
    return np.array(path[::-1])
