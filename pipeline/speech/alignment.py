"""CTC forced alignment, for a caption that may leave out what was said, or add what was not.

The states are each word's letters with blanks between them, and a gap before and after each word.
A gap takes silence, and at a price any speech. At a price, a word may be skipped.

T frames, W words, S states. Scores are log-probabilities.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from tracecap.pipeline.speech.spelling import ALPHABET, BLANK, SPACE, codes

_FLOOR = -8.0  # wav2vec2 is too sure of itself on an accent that it does not know
_UNWRITTEN = -3.0  # for each frame of speech in a gap
_SKIP_WORD, _SKIP_LETTER = -8.0, -4.0
_DRAWL = -0.1  # for each blank within a word
_GAP = len(ALPHABET)
_MOST_CELLS = 20_000_000


class Alignment(NamedTuple):
    spans: np.ndarray
    """(W, 2): each word's first frame, and the one after its last. They are equal if skipped."""
    score: float


def align(letters: np.ndarray, words: Sequence[str]) -> Alignment:
    """`letters` is (T, ALPHABET). A frame that is all -inf is a pause, which no word spans."""
    if len(words) < 2 or 2 * len(letters) * sum(map(len, words)) <= _MOST_CELLS:
        return _viterbi(_emissions(letters), words)
    frame, word = _anchor(letters, words)
    first, second = align(letters[:frame], words[:word]), align(letters[frame:], words[word:])
    return Alignment(np.vstack([first.spans, second.spans + frame]), first.score + second.score)


def heard(letters: np.ndarray) -> np.ndarray:
    """The frames in which greedy decoding writes a letter."""
    best = letters.argmax(1)
    return np.flatnonzero((best > SPACE) & (np.diff(best, prepend=BLANK) != 0))


def _emissions(letters: np.ndarray) -> np.ndarray:
    """(T, ALPHABET + 1). The last column is the gap's."""
    is_pause = np.isneginf(letters[:, BLANK])
    quiet = np.logaddexp(letters[:, BLANK], letters[:, SPACE])
    scores = np.column_stack([np.maximum(letters, _FLOOR), np.maximum(quiet, _UNWRITTEN)])
    scores[:, BLANK] = np.maximum(quiet, _UNWRITTEN) + _DRAWL
    scores[is_pause] = [-np.inf] * _GAP + [0]
    return scores.astype(np.float64)


def _viterbi(emissions: np.ndarray, words: Sequence[str]) -> Alignment:
    symbols = np.array([_GAP, *(s for word in words for s in (*codes("_".join(word)), _GAP))])
    gaps = np.flatnonzero(symbols == _GAP)
    skips = np.cumsum([0, *(_SKIP_WORD + _SKIP_LETTER * len(word) for word in words)])
    # A letter may follow another one directly, unless it is the same, or begins a word.
    leap = np.full(len(symbols), -np.inf)
    leap[2:][(symbols[1:-1] == BLANK) & (symbols[2:] != symbols[:-2])] = 0
    steps = np.empty((len(emissions), len(symbols)), np.int8)
    score, choices = np.full(len(symbols), -np.inf), np.full((3, len(symbols)), -np.inf)
    score[gaps] = skips
    skipped = np.empty((len(emissions), len(gaps)), bool)
    for t, emission in enumerate(emissions):
        choices[0], choices[1, 1:], choices[2, 2:] = score, score[:-1], score[:-2] + leap[2:]
        steps[t], score = choices.argmax(0), choices.max(0) + emission[symbols]
        best = np.maximum.accumulate(own := score[gaps] - skips)
        skipped[t], score[gaps] = best > own + 1e-6, best + skips
    path = _backtrack(steps, skipped, gaps)
    spans = np.column_stack([path.searchsorted(gaps[:-1], "right"), path.searchsorted(gaps[1:])])
    return Alignment(spans, float(score[-1]))


def _backtrack(steps: np.ndarray, skipped: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(T,): each frame's state, which never falls."""
    number = {int(state): n for n, state in enumerate(gaps)}
    path, state = np.empty(len(steps), int), int(gaps[-1])
    for t in reversed(range(len(steps))):
        while state in number and skipped[t, number[state]]:
            state = int(gaps[number[state] - 1])
        path[t] = state
        state -= int(steps[t, state])
    return path


def _anchor(letters: np.ndarray, words: Sequence[str]) -> tuple[int, int]:
    """A frame and the word that begins after it, near the middle, where there is no doubt."""
    frames = heard(letters)
    text = "".join(ALPHABET[code] for code in letters[frames].argmax(1))
    starts = np.cumsum([0, *map(len, words)])
    surest, anchor = 0, (len(letters) // 2, len(words) // 2)
    for written, said, size in Levenshtein.editops("".join(words), text).as_matching_blocks():
        word = int(starts.searchsorted(written + size // 2))
        if size > surest and 0.25 <= word / len(words) <= 0.75 and starts[word] < written + size:
            letter = said + starts[word] - written
            surest, anchor = size, (max(int(frames[letter]) - 1, 0), word)
    return anchor
