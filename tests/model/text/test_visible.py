import pytest

from tracecap.model.text.visible import visible_words
from tracecap.store.tokens import as_written


@pytest.mark.parametrize(
    ("sentence", "taught"),
    [
        ("In this image we can see a dog on a porch.", "a dog on a porch"),
        ("Shoveling snow off the sidewalk, Chillicothe, Ohio", "shoveling snow off the sidewalk"),
        ("A barn near Little Fork, 1938", "a barn"),
        ("a barn in ohio", "a barn"),
        ("FARMERS AT AN AUCTION IN OHIO", "farmers at an auction"),
        ("Shenandoah Valley.", ""),
        ("Buffalo, New York.", ""),
        ("Wheat stubble, central Ohio", "wheat stubble"),
        ("Trucks at Union Stockyards.", "trucks"),
        ("Farmers At Auction", "farmers at auction"),
        ("FSA client with a plough", "client with a plough"),
        ("One of the men holds a rope.", "men holds a rope"),
        ("1938", ""),
    ],
)
def test_only_what_a_picture_can_show_is_taught(sentence, taught):
    words = as_written(sentence)
    found = visible_words(words, lambda word, capital: word == "ohio")
    assert " ".join(word for word, _ in found) == taught
    assert all(words[place].lower() == word for word, place in found)
