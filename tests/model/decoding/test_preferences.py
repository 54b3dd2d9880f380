"""The detector's hints, and the other things that a decoder is steered towards or away from."""

import math

import pytest
import torch
from transformers import AutoTokenizer

from tracecap.model.decoding.hints import Hint
from tracecap.model.decoding.preferences import Preferences
from tracecap.model.decoding.tokens import Tokens
from tracecap.model.text.vocabulary import END

BOX = (0.0, 0.0, 0.5, 0.5)


@pytest.fixture(scope="module")
def tokens(tiny_vlm):
    tokenizer = AutoTokenizer.from_pretrained(tiny_vlm)
    return Tokens(tokenizer, len(tokenizer), torch.device("cpu"))


class NoContrast:
    def contrast(self, scores, beams):
        pass


def chosen(tokens, chances, said="", hint=None, monochrome=False):
    """The word that wins, when the model gives these chances after `said`."""
    scores = torch.full((1, 1, len(tokens.texts)), -30.0)
    for word, chance in chances.items():
        scores[..., tokens.texts.index(f" {word}")] = math.log(chance)
    history = torch.tensor([[[1, *(tokens.texts.index(f" {word}") for word in said.split())]]])
    prefer = Preferences(tokens, NoContrast(), torch.tensor([monochrome]), hint and [hint])
    prefer(scores, history, torch.tensor([0]))
    return "." if scores.argmax() == END else tokens.texts[scores.argmax()].strip()


def test_the_hint_is_the_detection_that_fills_the_box():
    found = [
        ("person", 0.99, (0, 0, 0.6, 1)),
        ("dog", 0.9, (0, 0, 0.5, 0.4)),
        ("cat", 0.4, BOX),
        ("boat", 0.99, (0.6, 0.6, 1, 1)),
    ]
    assert Hint.of(BOX, found) == ("dog", pytest.approx(0.8 * 0.81), True, {"dog", "cat"})
    assert Hint.of((0, 0, 0.2, 0.1), found) == (None, 0, False, set())  # a hat, on the person
    assert Hint.of((0.7, 0, 1, 0.3), found) == (None, 0, True, set())


def test_a_sure_detector_chooses_the_subject_and_an_unsure_one_is_overruled(tokens):
    chances = {"fence": 0.99, "dog": 0.01}
    assert chosen(tokens, chances, hint=Hint("dog", 0.8)) == "dog"
    assert chosen(tokens, chances, hint=Hint("dog", 0.3)) == "fence"
    assert chosen(tokens, chances, "horse near", Hint("dog", 0.8)) == "fence"
    assert chosen(tokens, chances, "dog", Hint("dog", 0.8)) == "fence"


def test_nobody_is_said_to_be_where_the_detector_finds_nobody(tokens):
    chances = {"man": 0.9, "fence": 0.1}
    assert [chosen(tokens, chances, hint=Hint(nobody=each)) for each in (False, True)] == [
        "man",
        "fence",
    ]


def test_someone_who_may_be_a_man_or_a_woman_is_a_person(tokens):
    assert chosen(tokens, {"man": 0.4, "woman": 0.2, "dog": 0.35}, hint=Hint()) == "person"
    assert chosen(tokens, {"man": 0.9, "woman": 0.1}, hint=Hint()) == "man"


def test_a_name_gives_way_to_a_common_noun_unless_the_model_insists(tokens):
    assert chosen(tokens, {"Paris": 0.5, "1942": 0.2, "field": 0.1}, "dog in") == "field"
    assert chosen(tokens, {"Paris": 0.9, "field": 0.1}, "dog in") == "."
    assert chosen(tokens, {"Paris": 0.9, "street": 0.1}, "old") == "street"
    assert chosen(tokens, {"Paris": 0.7, "paris": 0.05, "street": 0.01}, "old") == "street"


def test_a_photograph_without_colour_has_none_named(tokens):
    chances = {"red": 0.9, "white": 0.1}
    assert [chosen(tokens, chances, monochrome=each) for each in (False, True)] == ["red", "white"]


def test_a_box_gets_no_phrase_that_the_model_is_unsure_of(tokens):
    assert chosen(tokens, {"field": 0.1}, "dog in", Hint()) == "."
    assert chosen(tokens, {"field": 0.5}, "dog in", Hint()) == "field"
    assert chosen(tokens, {"field": 0.1}, "old", Hint()) == "field"
