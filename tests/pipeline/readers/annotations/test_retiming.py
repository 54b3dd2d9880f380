"""A caption that was corrected after it was timed is the text, at the timed words' times."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracecap.errors import BadRecord
from tracecap.pipeline.readers.annotations.narratives import parse_narrative
from tracecap.store.tokens import tokenize


def read(caption, spoken):
    """Utterance i is spoken from second i to the next."""
    timed = [{"utterance": u, "start_time": i, "end_time": i + 1} for i, u in enumerate(spoken)]
    record = {"image_id": 1, "caption": caption, "timed_caption": timed}
    found = parse_narrative(json.dumps(record).encode())
    return list(zip(found.utterances, found.starts / 1000, found.ends / 1000, strict=True))


@pytest.mark.parametrize(
    ("caption", "spoken", "expected"),
    [
        ("A fox sleeps.", "A|box|sleeps.", [("A", 0, 1), ("fox", 1, 2), ("sleeps.", 2, 3)]),
        ("A dog. A cat!", "a dog|a|cat", [("A dog.", 0, 1), ("A", 1, 2), ("cat!", 2, 3)]),
        ("A dog. A cat", "a dog a cat", [("A dog.", 0, 0.5), ("A cat", 0.5, 1)]),
        ("A big red dog", "A|dog", [("A", 0, 1), ("big red", 1, 1), ("dog", 1, 2)]),
        ("Look, a dog", "a|dog", [("Look,", 0, 0), ("a", 0, 1), ("dog", 1, 2)]),
        ("A dog", "A|um||dog", [("A", 0, 1), ("dog", 3, 4)]),
        ("Sky,trees.", "sky|trees", [("Sky,", 0, 1), ("trees.", 1, 2)]),
        (
            "一只猫在睡觉。",
            "一只|狗|在|睡觉",
            [("一只", 0, 1), ("猫", 1, 2), ("在", 2, 3), ("睡觉。", 3, 4)],
        ),
        ("เด็กเล่น", "เด็ก|เล่น", [("เด็ก", 0, 1), ("เล่น", 1, 2)]),
        ("A  DOG .", "a|dog.", [("a", 0, 1), ("dog.", 1, 2)]),
    ],
)
def test_the_caption_takes_the_times(caption, spoken, expected):
    assert read(caption, spoken.split("|")) == expected


WORDS = st.sampled_from(["a", "Dog", "dog.", "3.5", "it’s", "(", "U.S.", "x,y", "狗", "...", ""])


@given(st.lists(WORDS, min_size=1), st.lists(st.lists(WORDS).map(" ".join), min_size=1))
def test_no_word_is_lost_and_time_never_runs_back(words, spoken):
    found = read(caption := " ".join(["So", *words]), spoken)
    assert tokenize(" ".join(text for text, _, _ in found)) == tokenize(caption)
    times = [time for _, *span in found for time in span]
    assert times == sorted(times)


@pytest.mark.parametrize("text", ["a," * 5001, "狗" * 10_001, "a-" * 2_000_000], ids=len)
def test_words_are_counted_without_spaces_too(text):
    for caption, spoken in ((text, []), (text, ["a"]), ("", [text])):
        with pytest.raises(BadRecord, match="caption too long"):
            read(caption, spoken)
