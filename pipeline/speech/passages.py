"""A recording's speech with its long pauses taken out, and where that is best cut."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tracecap.pipeline.speech.activity import FRAME, active_frames, after_pauses, framed
from tracecap.pipeline.speech.alignment import Alignment, align, heard
from tracecap.pipeline.speech.spelling import SPACE

LONGEST = round(29 / FRAME)
"""Frames to a passage. Whisper hears 30 seconds."""
_SURELY_WORDS = 3  # letters. A cough or a chair often gives one or two.
_NEARLY_AS_LOUD = 0.25  # of the amplitude


@dataclass(frozen=True)
class Passage:
    frames: np.ndarray
    """(T,): their numbers in the recording."""
    sound: np.ndarray
    """(T, HOP)."""
    letters: np.ndarray
    """(T, ALPHABET)."""

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, part: slice | np.ndarray) -> Self:
        return type(self)(self.frames[part], self.sound[part], self.letters[part])

    def aligned(self, words: list[str]) -> Alignment:
        """Its spans are places in `frames`."""
        pauses = after_pauses(self.frames)
        spans, score = align(np.insert(self.letters, pauses, -np.inf, axis=0), words)
        return Alignment(spans - (pauses + np.arange(len(pauses))).searchsorted(spans), score)

    def best_cut(self, first: int, last: int) -> int:
        """The middle of the longest break between words, among those places."""
        letters, best = heard(self.letters), self.letters.argmax(1)
        middles = (letters[:-1] + letters[1:]) // 2
        pauses = after_pauses(self.frames)
        between_words = np.diff(np.cumsum(best == SPACE)[letters]) > 0
        places = np.concatenate([pauses, middles[between_words], [(first + last) // 2]])
        silent = self.frames[pauses] - self.frames[pauses - 1] + LONGEST
        lengths = np.concatenate([silent, np.diff(letters)[between_words], [0]])
        return int(places[np.where((first <= places) & (places <= last), lengths, -1).argmax()])

    def for_whisper(self) -> Iterator[Self]:
        rest = self
        while len(rest) > LONGEST:
            cut = rest.best_cut(LONGEST // 2, min(LONGEST, len(rest) - LONGEST // 6))
            yield rest[:cut]
            rest = rest[cut:]
        if len(rest):
            yield rest


def speech_in(sound: np.ndarray, letters_of: Callable[[np.ndarray], np.ndarray]) -> Passage:
    """Of all that rises above the noise, the parts in which letters are heard."""
    frames = active_frames(sound)
    active = Passage(frames, samples := framed(sound)[frames], letters_of(samples))
    parts = np.split(np.arange(len(frames)), after_pauses(frames))
    counts = np.array([len(heard(active.letters[part])) for part in parts])
    if not (sure := counts >= _SURELY_WORDS).any():
        return active[:0]
    levels = np.array([samples[part].std(1).max() for part in parts])
    short_word = (counts > 0) & (levels > _NEARLY_AS_LOUD * np.median(levels[sure]))
    return active[np.repeat(sure | short_word, [len(part) for part in parts])]
