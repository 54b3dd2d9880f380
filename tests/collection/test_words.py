from pathlib import Path

import pytest

from tracecap.collection.catalogue import Entry, Region
from tracecap.collection.words import NAME, ORDINARY, WordIndex

ROWS = [
    Entry("0.jpg", Path(), "Children on a porch near Taos", other={"Year": "1938"}),
    Entry("1.jpg", Path(), "A barn, and the porch of Mr. Williams", ("mule",)),
    Entry("a/Zürich_07.jpg", Path(), "Barns at the farm of William Øster"),
    Entry("3.jpg", Path(), "東京の駅", regions=(Region((0, 0, 1, 1), "A tall ladder."),)),
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("TAOS", [0]),
        ("1938", [0]),
        ("mules", [1]),
        ("child", [0]),
        ("ladder", [3]),
        ("zurich oster", [2]),
        ("東京", [3]),
        ("William", [2]),
        ("williams", [1]),
        ("a barn with a porch", [1, 0, 2]),
        ("a photograph of the sea", []),
        ("?", []),
    ],
)
def test_rows_are_found_by_their_words(query, found):
    assert WordIndex(ROWS).matches(query) == found


def test_a_name_counts_for_more_than_a_word_that_a_picture_could_show():
    scores = WordIndex(ROWS).scores("a mule at Taos")
    assert scores.tolist() == [NAME, ORDINARY, 0, 0]


def test_there_may_be_no_rows():
    assert WordIndex([]).matches("barn") == []
