"""A sound's caption, and when each word of a caption is said."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracecap.errors import BadRecord
from tracecap.pipeline.speech import published
from tracecap.pipeline.speech.activity import FRAME
from tracecap.pipeline.speech.alignment import heard
from tracecap.pipeline.speech.letters import LetterModel
from tracecap.pipeline.speech.passages import Passage, speech_in
from tracecap.pipeline.speech.recognition import Recognizer, Wording
from tracecap.pipeline.speech.spelling import spelt
from tracecap.pipeline.speech.timing import timed
from tracecap.pipeline.speech.transcripts import Transcript

_LETTERS_WEIGHT = 0.1
_SOME_WORDS = 8  # letters in a row: more than an "um", or a word that was said twice
_SHORTEST_TO_CUT = round(6 / FRAME)
_NO_WORDS = re.compile(r"\[.*?\]|\(.*?\)|\*.*?\*|[♪\ufffd]|\.{2,}")  # such as "[Music]"


class Transcriber:
    """Each model is loaded when it is first needed. It serves one thread at a time."""

    def __init__(self, whisper: str = published.DEFAULT) -> None:
        self._whisper = whisper

    @cached_property
    def letters(self) -> LetterModel:
        return LetterModel(published.letter_files())

    @cached_property
    def recognizer(self) -> Recognizer:
        return Recognizer(published.whisper_files(self._whisper))

    def listen(self, sound: np.ndarray) -> Passage:
        return speech_in(sound, self.letters)

    def transcript(self, speech: Passage, caption: str = "") -> Transcript:
        """A caption that is given is kept as it is. Raises BadRecord."""
        if not caption.strip():
            words = list[str]()
            for passage in speech.for_whisper():
                words += self._words(passage, words)
            caption = " ".join(words)
        elif not len(speech):
            raise BadRecord("no speech", "no words are heard in it, so none can be timed.")
        return timed(caption, speech)

    def _words(self, passage: Passage, before: list[str]) -> list[str]:
        """Whisper may stop early or leap ahead. Then it hears the passage again, in two parts."""
        wordings = self.recognizer(passage.sound.ravel(), " ".join(before))
        _, words, passed_over = max(_supported(wordings, passage))
        if passed_over >= _SOME_WORDS and len(passage) > _SHORTEST_TO_CUT:
            cut = passage.best_cut(len(passage) // 3, 2 * len(passage) // 3)
            first = self._words(passage[:cut], before)
            return first + self._words(passage[cut:], before + first)
        return words


transcriber = cache(Transcriber)
"""One for each process, so that a worker loads its models once."""


class _Supported(NamedTuple):
    score: float
    """By both models."""
    words: list[str]
    """Without those that were not said."""
    passed_over: int
    """The most letters that are heard between two of its words, or at an end."""


def _supported(wordings: list[Wording], passage: Passage) -> Iterator[_Supported]:
    letters = heard(passage.letters)
    for text, log_probability in wordings:
        words = _NO_WORDS.sub(" ", text).split()
        parts = [*map(spelt, words)]
        spans, score = passage.aligned([part for each in parts for part in each])
        edges = pairwise(np.cumsum([0, *map(len, parts)]))
        unsaid = [a < b and not np.diff(spans[a:b]).any() for a, b in edges]
        said = [word for word, absent in zip(words, unsaid, strict=True) if not absent]
        gaps = letters.searchsorted([0, *spans.ravel(), len(passage)]).reshape(-1, 2)
        yield _Supported(log_probability + _LETTERS_WEIGHT * score, said, np.diff(gaps).max())
