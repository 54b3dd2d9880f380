"""The fixture `tiny_search` makes tiny models the default, for a `Tagger` and for a command."""

import pickle
from pathlib import Path

from searching import photographs, tiny_siglip

from tracecap.api.archive.keywords import Tagger
from tracecap.pipeline.search import models


def test_a_thing_keeps_the_archives_spelling_and_a_bad_photograph_has_none(tiny_search):
    (good,), bad = photographs(Path(), 1), Path("bad.png")
    bad.write_text("no picture")
    tagger = pickle.loads(pickle.dumps(Tagger(["Dogs", "Cars"])))
    tagger.fetch()
    assert tagger.keywords([good, bad]) == [["Dogs"], None]
    assert Tagger().keywords([good]) == [["dog"]]


def test_the_fingerprint_follows_the_terms_and_the_models(tiny_search, monkeypatch):
    Path("terms.txt").write_text("porch\nbarn\n")
    prints = [Tagger(each).fingerprint for each in (None, ["barn"], ["Barn"], ["barn", "porch"])]
    assert Tagger(Path("terms.txt")).fingerprint == prints[-1]
    monkeypatch.setattr(models, "ENCODER", str(tiny_siglip(Path("other"), seed=1)))
    assert len({*prints, Tagger().fingerprint}) == 5
