"""With the trained SigLIP 2 and DETR, which are downloaded once."""

from pathlib import Path

import skimage.data
from PIL import Image

from tracecap import search
from tracecap.api.archive.keywords import Tagger
from tracecap.pipeline.search import terms


def test_the_real_model_finds_what_is_described():
    shown = {"astronaut": "A woman in a space suit, Houston, Texas", "chelsea": "a cat"}
    shown |= {"coffee": "Something to drink"}
    for name in shown:
        Image.fromarray(getattr(skimage.data, name)()).save(f"{name}.jpg")
    answers = search([*shown.values()], ".", index="index")
    assert [Path(each["results"][0]["image"]).stem for each in answers] == [*shown]


def test_the_real_models_find_terms_that_no_detector_knows(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(terms, "SUBJECTS", ())  # each word takes time
    monkeypatch.setattr(terms, "RIVALS", ("sky", "wall", "table"))
    monkeypatch.setattr(terms, "_things", lambda detector: ["person", "cat", "cup"])
    for name in ("chelsea", "rocket"):
        Image.fromarray(getattr(skimage.data, name)()).save(f"{name}.jpg")
    found = Tagger(["Cats", "Rockets", "Porch"]).keywords([Path("chelsea.jpg"), Path("rocket.jpg")])
    assert found == [["Cats"], ["Rockets"]]
