"""Timing and choosing words, on letters that are made up."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracecap.pipeline.speech import alignment
from tracecap.pipeline.speech.activity import FRAME, HOP
from tracecap.pipeline.speech.passages import LONGEST, Passage
from tracecap.pipeline.speech.recognition import Wording
from tracecap.pipeline.speech.spelling import ALPHABET, codes, spelt
from tracecap.pipeline.speech.timing import timed
from tracecap.pipeline.speech.transcriber import Transcriber


def said(**words):
    """Each word from its time on, two frames to a letter, with the long pauses taken out."""
    return speech_of([(word, round(time / FRAME)) for word, time in words.items()])


def speech_of(words):
    best = np.zeros(words[-1][1] + 100, int)
    kept = np.zeros(len(best), bool)
    for word, frame in words:
        best[frame : frame + 2 * len(word) + 1] = codes("_".join(word) + "_|")
        kept[max(0, frame - 12) : frame + 2 * len(word) + 12] = True
    letters = np.where(best[:, None] == np.arange(len(ALPHABET)), 0, -15).astype(np.float32)
    return Passage(np.arange(len(best)), best[:, None].repeat(HOP, 1), letters)[kept]


def times(caption, speech):
    found = timed(caption, speech)
    assert found.caption == caption
    assert [word.utterance for word in found.timed_caption] == caption.split()
    return [(word.start_time, word.end_time) for word in found.timed_caption]


@pytest.mark.parametrize(
    ("word", "spoken"),
    [
        ("1939,", "NINETEEN THIRTY NINE"),
        ("1930s", "NINETEEN THIRTIES"),
        ("1,200", "ONE THOUSAND TWO HUNDRED"),
        ("3rd", "THIRD"),
        ("$2.5", "TWO POINT FIVE DOLLARS"),
        ("(Zürich’s)", "ZURICH'S"),
        ("T-shirt", "T SHIRT"),
        ("&", "AND"),
        ("—", ""),
    ],
)
def test_words_are_spelt_as_they_are_said(word, spoken):
    assert spelt(word) == spoken.split()


def test_a_word_begins_at_its_first_letter_and_ends_soon_or_at_the_next():
    speech = said(TWO=1, CAFES=1.2, THERE=9)
    assert times("2 cafés, there.", speech) == [(1, 1.2), (1.2, 1.54), (9, 9.34)]


def test_words_that_were_not_said_take_no_time_and_move_no_others():
    found = times("Look: red — enormous barn today", said(RED=1, BARN=5))
    assert [start for start, _ in found] == [1, 1, 1.26, 1.26, 5, 5.3]
    assert [start < end for start, end in found] == [False, True, False, False, True, False]


def test_speech_that_the_caption_leaves_out_is_passed_over():
    speech = said(WELL=0.5, RED=2, YOU=3, KNOW=3.3, BARN=5, OKAY=7)
    assert [start for start, _ in times("Red barn.", speech)] == [2, 5]


def test_a_better_word_has_the_time_of_the_one_that_it_replaces():
    start, end = times("Brown dachshund running", said(BROWN=1, PUP=3, RUNNING=5))[1]
    assert 2.9 <= start < end <= 3.4


@settings(max_examples=30)
@given(st.text(min_size=1, max_size=60))
def test_any_caption_is_timed_in_order_and_within_the_speech(caption):
    edges = np.ravel(times(caption, speech := said(RED=1, BARN=5)))
    assert (np.diff(edges) >= 0).all() and (edges <= (speech.frames[-1] + 1) * FRAME + 1e-9).all()


def long_story():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"ABCDEFGHIJKLMNOP"], rng.integers(2, 8))) for _ in range(200)]
    return words, speech_of([(word, 20 + 20 * n) for n, word in enumerate(words)])


def test_a_long_recording_is_aligned_in_parts_with_the_same_result(monkeypatch):
    words, speech = long_story()
    caption = " ".join([*words[:90], "unsaid", *words[110:]])
    whole = times(caption, speech)
    monkeypatch.setattr(alignment, "_MOST_CELLS", 500_000)
    assert times(caption, speech) == whole


def hearing(wordings):
    """A transcriber whose Whisper is `wordings`, a function of what was really said."""

    def recognizer(sound, before):
        assert len(sound) <= LONGEST * HOP
        text = "".join(ALPHABET[code] for code in sound[::HOP]).replace("_", "").replace("|", " ")
        return [Wording(each, -0.1 * n) for n, each in enumerate(wordings(text))]

    transcriber = Transcriber()
    transcriber.recognizer = recognizer
    return transcriber


def test_speech_without_a_pause_is_cut_between_words():
    words, speech = long_story()
    assert hearing(lambda text: [text]).transcript(speech).caption.split() == words


def test_a_passage_that_whisper_leaves_unfinished_is_heard_again_in_parts():
    words, speech = long_story()
    lazy = hearing(lambda text: [" ".join(text.split()[: 10 if len(text) > 120 else None])])
    assert lazy.transcript(speech).caption.split() == words


def test_the_letters_choose_among_wordings_and_strike_out_invented_words():
    wordings = ["Bread born. [Music]", "Red barn. Thanks everybody! [Music]"]
    assert (
        hearing(lambda _: wordings[:1]).transcript(said(BREAD=1, BORN=2)).caption == "Bread born."
    )
    assert hearing(lambda _: wordings[1:]).transcript(said(RED=1, BARN=2)).caption == "Red barn."
    near = ["Bread born.", "Red barn."]
    assert hearing(lambda _: near).transcript(said(RED=1, BARN=2)).caption == "Red barn."
