"""The page loses no drawing, and every error has a way on."""

import pytest
from playwright.sync_api import expect
from studio_hand import THINGS
from studios import jpeg

from tracecap.studio import pictures


def test_each_image_keeps_its_drawing_across_thumbnails_views_and_a_reload(visit):
    studio = visit("imported").pick("61")
    studio.draw(0, 3)
    studio["#tau"].fill("0.45")
    first = studio.save()
    assert studio.pick("62").strokes() == 0
    studio.draw(1)
    second = studio.save()
    studio["#to-replay"].click()
    studio.pick("61")["#to-draw"].click()
    assert studio.save() == first
    studio.reload()
    assert studio.save() == first
    assert studio.pick("62").save() == second
    studio.draw(0, pause=60)
    before, after = studio.save()["traces"]
    assert after[0]["t"] - before[-1]["t"] == pytest.approx(0.3 * 0.4 / 0.45, abs=0.003)


def test_undo_takes_back_a_clear_even_after_more_drawing_and_a_reload(visit):
    studio = visit("imported").pick("61")
    studio.draw(0, 3)
    drawn = studio.save()
    studio["#clear"].click()
    assert studio.draw(1) == [THINGS[1]]
    studio.reload()
    studio["#undo"].click()
    assert studio.strokes() == 0
    studio["#undo"].click()
    assert studio.save() == drawn
    studio["#undo"].click()
    assert studio.things() == [THINGS[0]]
    studio["#undo"].click()
    expect(studio["#undo"]).to_be_disabled()


def test_there_is_a_way_back_to_an_upload(visit, monkeypatch):
    studio = visit("stored").pick("1")
    studio.open("mine.jpg", jpeg(20))
    studio.draw(2)
    drawn = studio.save()
    studio.pick("1").reload()
    studio["#shelf .tile"].click()
    expect(studio[".name"].first).to_have_text("mine.jpg")
    assert studio.save() == drawn

    # Neither the server nor the reloaded page has the file now.
    monkeypatch.setattr(pictures, "CACHED_PICTURES", 1)
    assert studio.pick("2").caption()
    studio["#shelf .tile"].click()
    expect(studio.page.get_by_role("alert")).to_contain_text("Its drawing is kept")
    with studio.page.expect_file_chooser() as choosing:
        studio.page.get_by_role("button", name="Choose a file").click()
    choosing.value.set_files({"name": "mine.jpg", "mimeType": "image/jpeg", "buffer": jpeg(20)})
    expect(studio[".name"].first).to_have_text("mine.jpg")
    assert studio.save() == drawn


def retry(studio):
    expect(studio.page.get_by_role("alert")).to_contain_text("does not answer")
    studio.page.get_by_role("button", name="Retry").click()
    expect(studio["#problem"]).to_be_hidden()


def test_whatever_fails_can_be_retried(visit):
    studio = visit("stored").pick("1")
    studio.caption()
    studio.refuse("caption")
    studio.circle(0)
    retry(studio)
    assert len(studio.save()["traces"]) == 1

    studio.refuse("images")
    studio["#search"].fill("3")
    retry(studio)
    expect(studio["#count"]).to_have_text("1–1 of 1")

    studio.refuse("narrative")
    studio["#to-replay"].click()
    retry(studio)
    expect(studio["#narrative"]).not_to_be_empty()

    studio.page.route("**/api/picture?", lambda asked: asked.abort("connectionrefused"), times=1)
    studio.upload("mine.jpg", jpeg(21))
    retry(studio)
    expect(studio[".name"].first).to_have_text("mine.jpg")
    assert studio.caption()

    studio.refuse("about")
    studio.page.reload()
    retry(studio)
    expect(studio[".name"].first).to_have_text("mine.jpg")
