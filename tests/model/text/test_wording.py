"""What is left of a model's sentence, and how sentences are joined."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracecap.model.steering.description import sentence
from tracecap.model.text.claims import is_asserting, plain_words
from tracecap.model.text.clauses import first_clause
from tracecap.model.text.vocabulary import detokenize

LEFT, RIGHT = (0, 0.3, 0.3, 0.7), (0.7, 0.3, 1, 0.7)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (" A dog on a porch. It is brown.", "a dog on a porch"),
        ('A sign that says "STATE BANK" on a wall', "a sign"),
        ("A sign on a pole reads welcome home", "a sign on a pole"),
        ("A street sign reading main street", "a street sign"),
        ("A sign for oregon employment", "a sign"),
        ("A bank logo with state written on it", "a logo"),
        ("A woman carrying signs", "a woman carrying signs"),
        ("A man with the letter d on his shirt", "a man"),
        ("A book titled dreamers is open", "a book"),
        ("A bus with the number 60 on it", "a bus"),
        ("A photo of a farm from 1937", "a photo of a farm"),
        ("A car from the nineteen thirties", "a car"),
        ("A man stands in front of the Eiffel Tower", "a man stands"),
        ("A street in Paris at night", "a street"),
        ("A Boeing 747 airplane on a runway", "a airplane on a runway"),
        ("A woman with two dogs", "a woman with dogs"),
        ("Three children on a porch", "children on a porch"),
        ("A twenty-year-old man", "a man"),
        ("A two story house", "a house"),
        ("A number of people in a café", "a number of people in a café"),
        ("A black and white photo of a Ford truck", "a black and white photo of a truck"),
        ("A large coca cola sign is displayed", "a large sign is displayed"),
        ("A house with a for sale sign", "a house with a sign"),
        ("A red stop sign on a pole", "a red stop sign on a pole"),
        ("A fence runs along, separating the", "a fence runs"),
        ("A man reading a newspaper", "a man reading a newspaper"),
        ("A girl is reading in bed", "a girl is reading in bed"),
        ("A sign hangs above a door", "a sign hangs above a door"),
        ("A boy throws a Frisbee at a TV", "a boy throws a frisbee at a tv"),
        ("A woman’s hat, coat and bag", "a woman's hat , coat and bag"),
    ],
)
def test_signs_numbers_years_and_names_are_left_out(said, kept):
    assert " ".join(plain_words(said)) == kept


@given(
    st.text() | st.lists(st.sampled_from(['"', "A", "a", "Bob", "7", "two", "cat"])).map(" ".join)
)
def test_no_text_leaves_a_capital_a_digit_or_a_quotation(text):
    kept = " ".join(plain_words(text))
    assert not is_asserting(kept)
    assert "two" not in kept.split()


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("A man pushes a shovel with a long flat", "a man pushes a shovel"),
        ("A tall woman is holding a small", "a tall woman"),
        ("A young boy pushes a big", "a young boy"),
        ("A shed with a small, flat", "a shed"),
        ("A tall wooden fence", "a tall wooden fence"),
    ],
)
def test_a_sentence_that_was_cut_off_loses_its_last_phrase(said, kept):
    assert " ".join(plain_words(said, cut_off=True)) == kept


@pytest.mark.parametrize(
    ("said", "concept", "inside", "kept"),
    [
        ("a black and white photo of a barn", None, None, "a barn"),
        ("a picture frame on a wall", None, None, "a picture frame on a wall"),
        ("a black and white dog and a cat", None, None, "a black and white dog"),
        ("a cat and a dog that barks", "dog", None, "a cat and a dog"),
        ("a toilet with a small dog", "toilet", {"toilet"}, "a toilet"),
        ("a toilet with a small dog", "toilet", {"toilet", "dog"}, "a toilet with a small dog"),
        ("a toilet with a small dog", None, None, "a toilet with a small dog"),
        ("a fence with a gate", None, set(), "a fence with a gate"),
        ("a microwave , calculator", None, None, "a microwave"),
        ("a tripod is a sturdy stand", None, None, "a tripod"),
        ("a tall , pointed tower", None, None, "a tall , pointed tower"),
    ],
)
def test_a_box_gets_only_the_clause_about_its_own_thing(said, concept, inside, kept):
    assert " ".join(first_clause(said.split(), concept, inside)) == kept


@pytest.mark.parametrize(
    ("words", "box", "earlier", "text"),
    [
        ("a old man", LEFT, [], "An old man."),
        ("a uniform", RIGHT, [LEFT], "On the right, a uniform."),
        ("an dog", (0, 0, 0.2, 0.2), [LEFT], "At the top left, a dog."),
        ("a scissors", (0.2, 0.4, 0.4, 0.6), [LEFT], "Nearby, a pair of scissors."),
        ("a hat", (0.1, 0.3, 0.2, 0.4), [RIGHT, LEFT], "More closely, a hat."),
        ("", LEFT, [], "Something unclear."),
    ],
)
def test_a_later_sentence_says_where_to_look(words, box, earlier, text):
    assert detokenize(sentence(words.split(), box, earlier)) == text
