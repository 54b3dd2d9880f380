"""What the search is kept from writing."""

import pytest
import torch

from tracecap.model.config import DecodeConfig
from tracecap.model.decoding.constraints import TokenKinds, constrain
from tracecap.model.text.vocabulary import SPECIAL, START, Vocabulary

WORDS = Vocabulary([*SPECIAL, "there", "is", "a", "cat", "dog", "and", "here", "."])


def costs(text, **settings):
    """What each token loses after `text`, if anything."""
    history = torch.tensor([[[START, *map(WORDS.tokens.index, text.split())]]])
    log_probs, kinds = torch.zeros(1, 1, len(WORDS)), TokenKinds.of(WORDS, "cpu")
    constrain(log_probs, history, DecodeConfig(**settings), kinds, last=False)
    lost = zip(WORDS.tokens, (-log_probs).flatten().tolist(), strict=True)
    return {token: cost for token, cost in lost if 0 < cost < torch.inf}


def test_a_content_word_costs_more_each_time():
    assert costs("a cat and a dog and a cat", word_penalty=0.5) == {"cat": 1, "dog": 0.5}


def test_a_phrase_costs_the_same_however_often_it_was_used():
    text = "there is a cat . there is a cat . there is a dog . there is a"
    assert costs(text, phrase_penalty=5) == {"cat": 5, "dog": 5}


@pytest.mark.parametrize(
    ("text", "ruled_out"),
    [
        ("a cat", set()),
        ("a cat .", {"."}),
        ("a cat and a", {".", "<end>"}),
        ("a cat . here", {".", "<end>"}),
        ("a cat is here", set()),
    ],
)
def test_only_a_whole_sentence_may_end(text, ruled_out):
    assert costs(text, whole_sentences=True).keys() == ruled_out
