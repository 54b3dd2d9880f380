"""Typing a caption, and watching it traced. The models are tiny, so it points anywhere."""

import json

import pytest
from playwright.sync_api import expect

from tracecap.pipeline.locating import spots
from tracecap.pipeline.locating.models import Models
from tracecap.pipeline.readers.annotations.narratives import parse_narrative
from tracecap.studio import locating

TYPED = "A flag, <b>and</b> a helmet."


@pytest.fixture
def studio(visit, locating_models, monkeypatch):
    tiny = Models.named(**locating_models)
    monkeypatch.setattr(locating.Models, "named", lambda: tiny)
    monkeypatch.setattr(spots, "_PRESENT", -1)
    studio = visit("pretrained")
    expect(studio["#frame"]).to_be_visible()
    studio["#to-locate"].click()
    return studio


def test_a_typed_caption_is_traced_played_and_saved(studio):
    expect(studio["#trace-it"]).to_be_disabled()
    studio["#typed"].fill("flag " * 201)
    studio["#trace-it"].click()
    expect(studio["#problem-text"]).to_contain_text("at most 200 words")

    studio["#typed"].fill(TYPED)
    studio["#typed"].press("Enter")
    expect(studio["#located .word"]).to_have_text(TYPED.split())
    expect(studio[".tip"].last).to_have_text("helmet")
    with studio.page.expect_download() as download:
        studio["#located-save"].click()
    saved = download.value.path().read_bytes()
    assert parse_narrative(saved).utterances == TYPED.split()
    assert json.loads(saved)["predicted"]

    studio["#located-play"].click()
    expect(studio["#located .word"].last).to_contain_class("unspoken")
    studio["#from-locate"].click()
    studio.caption()
    assert (studio.strokes(), studio[".tip"].count()) == (0, 0)
    studio["#to-locate"].click()
    expect(studio["#typed"]).to_have_value(TYPED)
