"""The one rule for where a sentence ends."""

import pytest

from tracecap.store.sentences import sentence_numbers
from tracecap.store.tokens import tokenize


@pytest.mark.parametrize(
    "text",
    [
        "A dog sleeps.|A cat watches!|Why?|Nobody knows",
        "Mrs. Hale and Dr. J. R. Smith stand outside St. Anne's church.",
        "A U.S. flag on Mt. Hood, ca. 1935, e.g. at 3.5 km.|It waves.",
        "Engine No. 5 on Main Ave. in Sept. 1939.|She says no.|A fig.|A man in a hat.",
        "A dog waits...|Really?!|Yes.",
        'A sign says "Stop."|"Go," says another (a small one.)|The end.',
        "Pears etc. in a bowl, and figs etc.|In the background, a wall.",
        "A 5 lb. bag from www.example.com.|It weighs 2 oz.|The end.",
        "There are 3.|The sky.|trees",
        "一只狗。|一只猫！|好",
    ],
)
def test_sentences_end_at_the_bars(text):
    expected = [n for n, sentence in enumerate(text.split("|")) for _ in tokenize(sentence)]
    assert sentence_numbers(tokenize(text.replace("|", " "))) == expected
