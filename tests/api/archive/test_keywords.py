"""The fixture `tiny_search` makes tiny models the default, for a `Tagger` and for a command."""

import pickle
from pathlib import Path

from PIL import Image

from tracecap.api.archive.keywords import Tagger


def test_a_thing_keeps_the_archives_spelling_and_a_bad_photograph_has_none(tiny_search):
    Image.new("RGB", (40, 30), "red").save("a.png")
    Path("bad.png").write_text("no picture")
    tagger = pickle.loads(pickle.dumps(Tagger(["Dogs", "Cars"])))
    tagger.fetch()
    assert tagger.keywords([Path("a.png"), Path("bad.png")]) == [["Dogs"], None]
    assert Tagger().keywords([Path("a.png")])[0][0] == "dog"
