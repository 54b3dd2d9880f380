"""A narrator's hand and voice, on one clock.

The hand circles a thing during the words that lead up to it, and then hovers on it for its name.
The loop tells a model how large the thing is, and the hovering ties the name to it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tracecap.pipeline.locating.names import Name
from tracecap.pipeline.locating.spots import Spot
from tracecap.store.sentences import sentence_ends
from tracecap.store.tokens import tokenize

_STEP = 25  # milliseconds from point to point
_MARGIN = 100  # that the hand is on a thing before and after its name
_BREATH = 500
_LEAD = 3  # words
_TREMOR = 0.003
_EVERYTHING = Spot((0.5, 0.5), (0.04, 0.04, 0.96, 0.96))

Thing = tuple[Name, Spot | None]


@dataclass(frozen=True)
class Telling:
    words: Sequence[str]
    times: np.ndarray
    """(words, 2): each one's start and end, in milliseconds."""
    strokes: list[np.ndarray]
    """Each (points, 3): x, y and milliseconds."""
    things: Sequence[Thing]

    @property
    def points_at_something(self) -> bool:
        return any(spot for _, spot in self.things)

    def to_json(self) -> dict[str, Any]:
        """The fields of a narrative record that it fills, and two of its own."""
        seconds = (self.times / 1000).tolist()
        return {
            "timed_caption": [
                {"utterance": word, "start_time": start, "end_time": end}
                for word, (start, end) in zip(self.words, seconds, strict=True)
            ],
            "traces": [
                [{"x": x, "y": y, "t": t / 1000} for x, y, t in stroke.round(4).tolist()]
                for stroke in self.strokes
            ],
            "voice_recording": "",
            "predicted": True,
            "things": [
                {
                    "name": name.phrase,
                    "start": seconds[name.start][0],
                    "end": seconds[name.stop - 1][1],
                    "box": spot and [round(edge, 4) for edge in spot.box],
                }
                for name, spot in self.things
            ],
        }


class _Hand:
    """A position is a complex number, x + iy."""

    def __init__(self) -> None:
        self.now = 0
        self.strokes: list[list[np.ndarray]] = []
        self._spot: Spot | None = None
        self._at, self._hovered = 0j, 0

    def lift(self) -> None:
        self._spot = None

    def show(self, spot: Spot, least: int = 0) -> None:
        """Go round it and then onto it, in `least` milliseconds or more."""
        began = self.now
        if not (self._spot and self._spot.box == spot.box):
            self.circle(spot, least - 500)
        self._spot = spot
        self._reach(complex(*spot.point))
        self._hovered = 0
        self.hover(max(_MARGIN, began + least - self.now))

    def circle(self, spot: Spot, least: int) -> None:
        x1, y1, x2, y2 = spot.box
        centre, wide, tall = complex(x1 + x2, y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        first = np.angle(self._at - centre) if self._spot else -0.6 * math.pi

        def loop(done: np.ndarray) -> np.ndarray:
            angle = first + 2.15 * math.pi * done  # it overshoots, and closes a little inside
            return centre + (1 - 0.08 * done) * (wide * np.cos(angle) + 1j * tall * np.sin(angle))

        if self._spot:
            self._reach(loop(np.zeros(1))[0])
        else:
            self.strokes.append([])
        self._spot = spot
        self._move(loop, max(least, 550 + 800 * (wide + tall)))

    def hover(self, milliseconds: float) -> None:
        if self._spot is None:
            self.now += _whole(milliseconds)
            return
        began, length = self._hovered, _whole(milliseconds)
        self._move(lambda done: self._hovering(began + done * length), length)
        self._hovered += length

    def _hovering(self, milliseconds: np.ndarray) -> np.ndarray:
        """A slow figure of eight about the point, too small to leave the thing."""
        assert self._spot
        x1, y1, x2, y2 = self._spot.box
        size, angle = min(0.012, min(x2 - x1, y2 - y1) / 12), milliseconds / 170
        return complex(*self._spot.point) + size * (np.sin(angle) + 0.5j * np.sin(2 * angle))

    def _reach(self, goal: complex) -> None:
        """With the least jerk, as arms move (Flash and Hogan 1985), and on a slight arc."""
        start = self._at

        def arc(done: np.ndarray) -> np.ndarray:
            way = done**3 * (10 - 15 * done + 6 * done**2)
            return start + (goal - start) * (way + 0.3j * way * (1 - way))

        self._move(arc, 150 + 400 * abs(goal - start))

    def _move(self, path: Callable[[np.ndarray], np.ndarray], milliseconds: float) -> None:
        length = _whole(milliseconds)
        since = np.arange(0, length, _STEP)
        t, at = self.now + since, path(since / length)
        at = at + _TREMOR * (
            np.sin(t / 97) * np.sin(t / 410) + 1j * np.sin(t / 83) * np.cos(t / 530)
        )
        self.strokes[-1].append(np.column_stack([at.real.clip(0, 1), at.imag.clip(0, 1), t]))
        self.now, self._at = self.now + length, path(np.ones(1))[0]


def tell(words: Sequence[str], things: Sequence[Thing]) -> Telling:
    """The hand is lifted between sentences, and for a thing that is not in the picture.

    With nothing to point at, it goes once round the whole picture.
    """
    hand, times = _Hand(), np.zeros((len(words), 2), int)
    lengths = np.array([_whole(min(160 + 45 * len(word), 900)) for word in words])
    stops = _sentence_stops(words)

    def say(start: int, stop: int) -> None:
        for at in range(start, stop):
            times[at] = hand.now, hand.now + lengths[at]
            hand.hover(lengths[at])
            if at + 1 in stops:
                hand.hover(_MARGIN)
                hand.lift()
                hand.hover(_BREATH)

    def spread(start: int, stop: int, began: int) -> None:
        """The voice waits for the hand."""
        reached = np.append(0, lengths[start:stop].cumsum())
        edges = began + (hand.now - began) * reached // max(1, reached[-1])
        times[start:stop] = np.column_stack([edges[:-1], edges[1:]])

    if not any(spot for _, spot in things):
        hand.circle(_EVERYTHING, lengths.sum())
        spread(0, len(words), 0)
        return Telling(words, times, [*map(np.vstack, hand.strokes)], things)
    said = 0
    for name, spot in things:
        lead = max(said, name.opening - _LEAD, *(s for s in stops if s <= name.opening))
        say(said, lead)
        if spot:
            began = hand.now
            hand.show(spot, lengths[lead : name.opening].sum())
            spread(lead, name.opening, began)
        else:
            hand.lift()
        say(name.opening if spot else lead, said := name.stop)
        hand.hover(_MARGIN)
    say(said, len(words))
    return Telling(words, times, [*map(np.vstack, hand.strokes)], things)


def _sentence_stops(words: Sequence[str]) -> set[int]:
    """The place after each word that ends a sentence."""
    owners = [at for at, word in enumerate(words) for _ in tokenize(word)]
    ends = sentence_ends([token for word in words for token in tokenize(word)])
    return {owners[end - 1] + 1 for end in ends}


def _whole(milliseconds: float) -> int:
    return _STEP * math.ceil(milliseconds / _STEP)
