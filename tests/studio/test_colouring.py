"""Which sentence's colour each point of a drawing gets."""

from itertools import groupby

import made
import numpy as np
from studio_hand import loop

from tracecap import Caption, Word
from tracecap.studio.colouring import point_sentences

TAU_MS = 400


def caption_of(*sentences, windows):
    """A sentence of one word for each corner given, at an even pace."""
    words, boxes = [], made.CORNERS.astype(np.float32)
    for n, corner in enumerate(sentences):
        at = (2 * n + 1) * windows // (2 * len(sentences))
        words += [Word(text, n, corner, tuple(boxes[corner]), at) for text in ("cat", ".")]
    attention = 0.8 * np.eye(4)[[word.region for word in words]] + 0.05
    return Caption(words, boxes, attention)


def traces_of(*strokes):
    """A stroke is a list of corners, each circled for two seconds."""
    times = iter(np.arange(0, 100, 0.1))
    return [
        [{"x": x, "y": y, "t": next(times)} for corner in stroke for x, y in loop(corner, 19)]
        for stroke in strokes
    ]


def pieces(caption, traces):
    found = point_sentences(caption, traces, TAU_MS)
    return [[(key, len([*run])) for key, run in groupby(stroke)] for stroke in found]


def test_coming_back_to_a_thing_takes_its_sentence_again():
    caption = caption_of(0, 3, windows=15)
    assert pieces(caption, traces_of([0], [3], [0])) == [[(0, 20)], [(1, 20)], [(0, 20)]]
    assert pieces(caption, traces_of([0, 3, 0])) == [[(0, 20), (1, 20), (0, 20)]]


def test_a_sentence_about_what_was_not_drawn_gets_no_stroke():
    found = pieces(caption_of(0, 3, 1, windows=15), traces_of([0], [3], [0]))
    assert found == [[(0, 20)], [(1, 20)], [(0, 20)]]


def test_time_decides_between_two_sentences_about_one_thing():
    found = pieces(caption_of(0, 3, 0, windows=15), traces_of([0], [3], [0]))
    assert found == [[(0, 20)], [(1, 20)], [(2, 20)]]
    assert pieces(caption_of(2, 2, windows=10), traces_of([2, 2])) == [[(0, 20), (1, 20)]]


def test_a_sentence_does_not_spill_into_the_next_stroke():
    found = pieces(caption_of(1, 1, windows=12), traces_of([1], [1]))
    assert found == [[(0, 20)], [(1, 20)]]


def test_a_tap_has_a_sentence_and_an_empty_caption_has_none():
    taps = [[{"x": 0.8, "y": 0.8, "t": 0}], [{"x": 0.2, "y": 0.2, "t": 0.1}]]
    assert point_sentences(caption_of(0, 3, windows=1), taps, TAU_MS) == [[1], [0]]
    assert point_sentences(Caption([], made.CORNERS, np.empty((0, 4))), taps, TAU_MS) == [[-1]] * 2


def test_a_models_own_sentences_go_back_from_the_order_of_time_to_the_strokes():
    traces = [[{"x": 0.5, "y": 0.5, "t": t} for t in times] for times in ([1, 3], [0, 2])]
    caption = Caption([], made.CORNERS, np.empty((0, 4)), point_sentences=np.array([0, -1, 1, 2]))
    assert point_sentences(caption, traces, TAU_MS) == [[-1, 2], [0, 1]]
