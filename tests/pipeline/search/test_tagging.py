from collections import defaultdict

import numpy as np
import pytest

from tracecap.pipeline.search import terms as module
from tracecap.pipeline.search.models import Model, encoder_named
from tracecap.pipeline.search.tagging import chosen, shares
from tracecap.pipeline.search.terms import Terms, term_vectors

HALF, QUARTER, SPECK = (0, 0, 1, 0.5), (0, 0, 0.5, 0.5), (0, 0, 0.1, 0.1)


@pytest.fixture
def keywords(search_models):
    def of(vocabulary, detections, **scores):
        terms = Terms(Model(str(search_models[1]), "detr"), vocabulary)
        return chosen(terms, detections, defaultdict(float, scores))

    return of


def test_a_thing_is_large_and_either_sure_or_seconded(keywords):
    seen = [("person", 0.9, QUARTER), ("dog", 0.9, HALF), ("car", 0.99, SPECK)]
    assert keywords(None, seen, car=1) == ["person"]
    assert keywords(None, seen, dog=0.1) == ["dog", "person"]
    assert keywords(None, [("dog", 0.99, HALF), ("dog", 0.99, QUARTER)]) == ["dog"]


def test_subjects_are_given_unasked_only_where_the_detector_names_no_thing(keywords):
    scores = {"barn": 0.5, "silo": 0.9, "porch": 0.3, "sky": 1}
    assert keywords(None, [("person", 1, HALF)], **scores) == ["person", "silo", "barn"]
    assert keywords(None, [("car", 1, HALF)], **scores) == ["car"]


def test_a_vocabulary_gives_its_own_terms_and_no_others(keywords):
    seen, own = [("person", 1, HALF), ("car", 1, HALF)], ["Porches", "People", "Sky", "Skiff"]
    found = keywords(own, seen, barn=1, porch=0.3, sky=0.4, skiff=0.1)
    assert found == ["People", "Sky", "Porches"]


def test_a_class_that_detr_never_learnt_is_left_to_siglip(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"id2label": {"0": "N/A", "1": "hat", "2": "dog"}}')
    monkeypatch.setattr(Model, "fetch", lambda self: tmp_path)
    terms = Terms(Model("", "detr"), ["Hats", "Dogs"])
    assert (terms.things, terms.others) == ({"dog": "Dogs"}, {"hat": "Hats"})


def test_a_terms_share_is_that_of_its_best_view():
    views = np.log([[3, 1], [1, 1]]) / 80
    np.testing.assert_allclose(shares(views, np.eye(2)), [3 / 4, 1 / 2])


def test_terms_are_encoded_once_unless_their_file_is_damaged(tiny_search, monkeypatch):
    encoder, words = encoder_named(None), ["barn", "porch"]
    first = term_vectors(encoder, words)
    (file,) = module.cache_folder().glob("terms/*")
    file.write_bytes(file.read_bytes()[:200])
    np.testing.assert_array_equal(term_vectors(encoder, words), first)
    monkeypatch.setattr("tracecap.pipeline.search.towers.text_tower", None)
    np.testing.assert_array_equal(term_vectors(encoder, words), first)
